package queue

import "time"

// Item is one event.
type Item[K comparable, V any] struct {
	Value  V
	Key    K // scoped by class
	Seq    uint64
	Due    time.Duration // when it was published, on the caller's clock
	Size   int32
	Class  uint16 // an index into Config.Classes
	Tenant uint16 // an index into Config.Budgets
}

// Ticket is an item in flight. It goes back to Done exactly once.
type Ticket[K comparable, V any] struct {
	item    Item[K, V]
	arrival uint64
	storage storage
	holds   bool // its key is recorded as in flight
}

// Item returns the ticket's own copy of the item.
func (t *Ticket[K, V]) Item() *Item[K, V] { return &t.item }

// Admission is the answer to an offer.
type Admission uint8

// The admissions.
const (
	Queued     Admission = iota // accepted, and waiting
	Absorbed                    // accepted, and the queue did not grow
	Committing                  // waits for the store: not yet accepted, and not takeable
	Refused
)

// Reason is why an item was shed.
type Reason uint8

// The reasons.
const (
	Replaced Reason = iota
	Sampled
	Stale
	RefusedByPolicy
	OverBudget
	StoreRefused
	Full    // the bound had no room for it
	Evicted // a hint gave up its room to a newer item
)

// Rejects reports whether the reason takes the place of acceptance. The others follow it.
func (r Reason) Rejects() bool { return r >= RefusedByPolicy && r != Evicted }

func (r Reason) String() string {
	return name(r, "replaced", "sampled", "stale", "refused by policy", "over budget", "refused by the store", "mailbox full", "evicted")
}
