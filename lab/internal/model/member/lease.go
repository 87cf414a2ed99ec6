package member

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// Lease is one delivery of one event to one member.
type Lease struct {
	schedule.Message
	Kind Kind
}

// Kind says whether a lease's event has been here before.
type Kind uint8

const (
	First  Kind = iota
	Replay      // from the store after a crash, and a worker had it before
	Spent       // likewise, and settled before: its removal had not been written
)

// Ending is how a lease was settled.
type Ending struct {
	Outcome ledger.Outcome
	Cause   string

	Handled   bool          // a worker had it, so it has an age
	OwedSince time.Duration // then, what Taken returned
}

// Owner is the subscription, as one of its members sees it. It must not keep a lease's pointer.
type Owner interface {
	Lessor
	Meters
}

// Lessor follows a member's leases.
type Lessor interface {
	// Taken says that a lease has left the mailbox for a worker. It returns when the
	// oldest update that the event makes good was due.
	Taken(*Lease) (owedSince time.Duration)

	// Redelivered says that the member's own ack deadline has passed.
	Redelivered(*Lease)

	// Settle ends a lease.
	Settle(*Lease, Ending)

	// Crashed follows the settling of all that a crash lost. The mailbox is in normal mode.
	Crashed()

	// Wake asks for a dispatch, since the member may now have work or room.
	Wake()
}

// Meters hear of what a member does that ends no lease.
type Meters interface {
	Began(l *Lease, attempt int)
	Handled(took time.Duration, events, room int)
	StoodStill(time.Duration)
	Faulted(at, until time.Duration, what string)

	Stored(*Lease)
	NotStored(*Lease) // the store acknowledged it, and does not have it
	StoreFailed(error)
}

// settle ends a lease, once however often the store replays it.
func (m *Member) settle(l *Lease, ending Ending) {
	if l.Kind != Spent {
		m.store.mark(l, Spent)
		m.Owner.Settle(l, ending)
	}
}

// Census counts the events that wait, by class and by tenant. A nil one counts nothing.
type Census struct {
	Classes, Tenants []int64
	Grew             bool // since its reader last cleared this
}

// NewCensus returns a census of nothing.
func NewCensus(plan *schedule.Plan) *Census {
	return &Census{Classes: make([]int64, len(plan.Classes)), Tenants: make([]int64, max(1, len(plan.Scenario.Tenants)))}
}

// Join counts an event in.
func (c *Census) Join(s schedule.Scope) {
	if c != nil {
		c.Classes[s.Class]++
		c.Tenants[s.Tenant]++
		c.Grew = true
	}
}

// Leave counts it out.
func (c *Census) Leave(s schedule.Scope) {
	if c != nil {
		c.Classes[s.Class]--
		c.Tenants[s.Tenant]--
	}
}
