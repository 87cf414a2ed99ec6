package queue

import (
	"errors"
	"fmt"
	"time"
)

// Kind is what an event means, and so what may be done to it.
type Kind uint8

// The kinds.
const (
	State   Kind = iota // a newer value for a key supersedes the older
	Hint                // worthless when late
	Command             // must be done, or refused before it is accepted
)

func (k Kind) String() string { return name(k, "state", "hint", "command") }

// Use names a policy.
type Use uint8

// The policies.
const (
	Pass Use = iota
	Sample
	Coalesce
	Reject
	Durable
)

func (u Use) String() string { return name(u, "pass", "sample", "coalesce", "reject", "durable") }

// Order is the order in which coalesced keys are served.
type Order uint8

// The orders.
const (
	Oldest  Order = iota // the key that has waited longest
	Busiest              // the key with most unserved updates, ties to the newest
)

func name[E ~uint8](value E, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("unknown(%d)", uint8(value))
}

// Policy says how a class is treated while the policy is in force.
type Policy struct {
	Use       Use
	Always    bool          // in force in normal mode too
	Limit     int           // refuse what would make more than this many wait; 0 is no limit, or for Reject none admitted
	Order     Order         // for Coalesce
	MaxWait   time.Duration // for Busiest: a key that has waited longer goes first; 0 is never
	KeepOneIn int           // for Sample
	TTL       time.Duration // for hints: one that is older is stale; 0 is never
}

// Class is a named kind of event with its policy.
type Class struct {
	Name   string
	Kind   Kind
	Policy Policy

	// Keyed commands are ordered by key, as state always is: a key is never in two
	// tickets at once, and other keys pass one that is in flight.
	Keyed bool
}

// Allowed reports whether a policy keeps the promise of a kind.
func Allowed(kind Kind, use Use) bool {
	switch use {
	case Pass, Reject, Durable:
		return kind <= Command
	case Coalesce:
		return kind == State || kind == Hint
	case Sample:
		return kind == Hint
	}
	return false
}

func (c Class) validate() error {
	p := c.Policy
	switch {
	case !Allowed(c.Kind, p.Use):
		return fmt.Errorf("a %s class cannot use %s: only hints may be sampled, and only state and hints coalesced", c.Kind, p.Use)
	case p.Limit < 0 || p.MaxWait < 0 || p.KeepOneIn < 0 || p.TTL < 0:
		return errors.New("a limit, wait, sampling ratio or time to live cannot be negative")
	case p.Order > Busiest:
		return fmt.Errorf("there is no order %d", p.Order)
	case p.TTL > 0 && c.Kind != Hint:
		return fmt.Errorf("a %s class cannot have a time to live: only hints may expire", c.Kind)
	}
	return nil
}

// Rule is a policy of the user's own. While a class's policy is in force it
// judges each offered item before that policy does. Of a backlog it sees only
// the hints, since nothing else may be discarded once accepted.
type Rule[K comparable, V any] func(item *Item[K, V], waiting int) Verdict

// Verdict is a Rule's answer.
type Verdict uint8

// The verdicts.
const (
	Keep    Verdict = iota
	Discard         // a hint ends as Sampled; any other kind is refused instead
	Refuse          // ignored for an item that was already accepted
)
