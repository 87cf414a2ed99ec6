// Package scenario says what the lab is to run: who subscribes, what load
// arrives in each phase, and what must hold.
//
// A [Scenario] is plain data. It comes from a file ([Load], [Parse]), from a
// built-in profile ([Profile]) or from a Go literal, and holds only what its
// author wrote. [Scenario.Set] changes one setting by its path. Last,
// [Scenario.Resolve] returns the copy that is run: defaults filled in, traces
// read, and every rule and limit checked.
//
// Files and Go values are held to the same rules, and every error is
// listed at once, one to a line, each with its cause and its remedy.
//
// The fields are described in docs/scenarios.md, and the limits in
// docs/limits.md.
package scenario
