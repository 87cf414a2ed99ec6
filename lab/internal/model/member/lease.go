package member

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Lease is one delivery of one event to one member.
type Lease struct {
	schedule.Message
	Token uint32 // tells apart the leases of one event that a member may have at once
	Kind  Kind
}

// Kind says whether a lease's event has been here before.
type Kind uint8

const (
	First  Kind = iota
	Repeat      // the bus has delivered it before
	Replay      // from the store after a crash, and a worker had it before
	Spent       // likewise, and settled before: its removal had not been written
)

// DeadLettered is the cause of failure of an event that has had all its deliveries.
const DeadLettered = "dead-lettered"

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
	// oldest update that the event makes good was due, and whether no worker has had it before.
	Taken(*Lease) (owedSince time.Duration, first bool)

	// Redelivered says that the member's own ack deadline has passed, or that it
	// starts again on an event of a log.
	Redelivered(*Lease)

	// Deliveries returns how often a lease's event has been delivered.
	Deliveries(*Lease) int64

	// Poisoned reports whether a fault makes every attempt at a lease fail.
	Poisoned(*Lease) bool

	// Settle ends a lease.
	Settle(*Lease, Ending)

	// Completed stands for StoodStill, Handled and Settle when a steady worker succeeds, or
	// reports false and does nothing. CarriedOn then stands for Taken, Wake and Began.
	Completed(l *Lease, owedSince, took time.Duration) bool
	CarriedOn(*Lease)

	// Crashing and Crashed come before and after the settling of all that a crash
	// lost. The mailbox is then in normal mode.
	Crashing()
	Crashed()

	// Wake asks for a dispatch, since the member may now have work or room.
	Wake()
}

// Meters hear of what a member does that ends no lease.
type Meters interface {
	Began(l *Lease, first bool)
	WaitedForSlot(time.Duration)
	HeldSlot(time.Duration)
	Published() // follows each call of Output
	Handled(took time.Duration, events int)
	StoodStill(time.Duration)
	Faulted(f scenario.Fault, what string)

	Stored(*Lease)
	NotStored(*Lease) // the store acknowledged it, and does not have it
	StoreFailed(error)
}

// settle ends a lease, once however often the store replays it.
func (m *Member) settle(l *Lease, ending Ending) {
	if l.Kind != Spent {
		m.mark(l, Spent)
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
