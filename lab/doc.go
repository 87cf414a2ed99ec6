// Package lab overloads a pub/sub system on purpose, and accounts for every event.
//
//	scenario -> schedule -> bus -> mailbox -> handler
//	               \______ ledger and meters ______/ -> report
//
// A [Scenario] gives a seeded load and the subscribers that receive it. The load is
// open loop: an event's age counts from the instant it was due, so a blocked
// publisher shows as age instead of hiding it.
//
// On the built-in bus, a subscriber's mailbox grows until a policy coalesces state,
// samples hints, or stores or rejects commands. On any other [Bus], a subscriber with
// no policy and no buffer has no mailbox, and the bus's own queueing is what is tested.
//
// For each subscriber, every event ID ends in exactly one way:
//
//	published = completed + failed + replaced + sampled + stale
//	          + rejected + dropped + pending + unaccounted
//
// The [Report] judges those books, and the ages, against the scenario's limits.
//
// [Simulate] is exact, repeatable and hundreds of times faster than real time, and
// runs none of your code. [Run] uses goroutines and real timers, and takes your
// bus, handler or store. Package labtest does either from a test, in one call.
package lab
