package mailbox

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// Class is a kind of message, with the policy that keeps it from piling up.
type Class struct {
	Name string
	Kind Kind
	Use  Policy

	// Always keeps the policy in force in normal mode too. A Durable class is
	// stored in every mode, with or without it.
	Always bool

	// Limit rejects a message that would make more than this many of the class
	// wait. Zero is no limit, except that Reject then rejects everything.
	Limit int

	// Keyed keeps commands with one Message.Key in order, however many workers there
	// are: each starts when the last has ended. State is always so.
	Keyed bool

	Order     Order         // for Coalesce
	MaxWait   time.Duration // for Busiest: a key that has waited longer goes first
	KeepOneIn int           // for Sample
	TTL       time.Duration // for a Hint: one that is older is shed as Stale
}

// Kind is what a message means, and so what may be done to it.
type Kind uint8

// The kinds. There is no default.
const (
	State   = Kind(queue.State + 1)   // a newer value for a key supersedes the older
	Hint    = Kind(queue.Hint + 1)    // worthless when late
	Command = Kind(queue.Command + 1) // must be done, or refused before it is accepted
)

// Policy is what becomes of a class's messages under pressure.
type Policy uint8

// The policies. [Open] refuses one that would break the promise of its class's kind.
const (
	Pass     = Policy(queue.Pass)     // queue everything
	Sample   = Policy(queue.Sample)   // keep one in KeepOneIn; hints only
	Coalesce = Policy(queue.Coalesce) // keep the newest of each key; state and hints only
	Reject   = Policy(queue.Reject)   // refuse what is over Limit
	Durable  = Policy(queue.Durable)  // accept only what the Store has synced
)

// Order is the order in which coalesced keys are served.
type Order uint8

// The orders.
const (
	Oldest  = Order(queue.Oldest)  // the key that has waited longest
	Busiest = Order(queue.Busiest) // the key with most unserved updates, ties to the newest
)

// Verdict is the answer of Config.Rule.
type Verdict uint8

// The verdicts.
const (
	Keep    = Verdict(queue.Keep)    // leave it to the class's policy
	Discard = Verdict(queue.Discard) // a hint is shed as Sampled; any other kind is rejected
	Refuse  = Verdict(queue.Refuse)  // reject it, unless it was already accepted
)

// Reason is why a message was shed.
type Reason uint8

// The reasons. The first three and Evicted befall accepted messages; the others are rejections.
const (
	Replaced     = Reason(queue.Replaced)        // a newer value of its key took its place
	Sampled      = Reason(queue.Sampled)         // Sample, or Config.Rule, did not keep it
	Stale        = Reason(queue.Stale)           // it outlived its TTL, or came after a higher Seq
	Refused      = Reason(queue.RefusedByPolicy) // by Reject, Limit or Config.Rule
	OverBudget   = Reason(queue.OverBudget)      // its tenant had no budget left
	StoreRefused = Reason(queue.StoreRefused)    // the store was full, failing or too far behind
	Full         = Reason(queue.Full)            // the Bound had no room for it
	Evicted      = Reason(queue.Evicted)         // a hint gave up its room under ShedOldest
)

// The rejections that no policy has a part in.
const (
	Invalid  = Evicted + 1 + iota // its class is unknown, or its value cannot be stored or measured
	Canceled                      // Put's context had ended before a Durable message set out
	Closed                        // Shutdown had begun
)

func (k Kind) String() string   { return queue.Kind(k - 1).String() }
func (p Policy) String() string { return queue.Use(p).String() }

func (r Reason) String() string {
	if r < Invalid || r > Closed {
		return queue.Reason(r).String()
	}
	return [...]string{"invalid", "canceled", "shut down"}[r-Invalid]
}

func (c Class) core() queue.Class {
	return queue.Class{Name: c.Name, Kind: queue.Kind(c.Kind - 1), Keyed: c.Keyed, Policy: queue.Policy{
		Use: queue.Use(c.Use), Always: c.Always, Limit: c.Limit,
		Order: queue.Order(c.Order), MaxWait: c.MaxWait, KeepOneIn: c.KeepOneIn, TTL: c.TTL,
	}}
}
