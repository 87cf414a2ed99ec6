// Package lease holds what a backlog, a member and the books say to one another.
package lease

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// Lease is one delivery of one event to one member. Whoever is passed a pointer to
// one must not keep it.
type Lease struct {
	schedule.Message
	Token     uint32 // tells apart the leases of one event that a member may have at once
	Kind      Kind
	Partition uint16 // of a log
}

// Kind says whether a lease's event has been here before.
type Kind uint8

const (
	First  Kind = iota
	Repeat      // the bus has delivered it before
	Replay      // from the store after a crash, and a worker had it before
	Spent       // likewise, and settled before: its removal had not been written
)

// Ending is how a lease ended.
type Ending struct {
	Cause      string
	OwedSince  time.Duration // if it was Handled: when the oldest update that it makes good was due
	Outcome    ledger.Outcome
	Handled    bool // a worker had it, so it has an age
	MemoryOnly bool // it was meant for the store, and is not in it
}

// Holding is an event that somebody can show.
type Holding struct {
	schedule.Message
	Place      Place
	MemoryOnly bool // as an Ending's
}

// Place is where an event is. Of two places for one event, the later is the one to report.
type Place uint8

const (
	WithSender Place = iota
	InMailbox
	InHandler
	InQueue
	InStore // and read back from it
)
