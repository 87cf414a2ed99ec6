// Package member is the receiving end of a delivery: a mailbox, its workers and its
// store, as a state machine on a timeline. It knows nothing of buses or other members.
//
// Every event takes one way. Offer puts its lease in the mailbox, Work gives it to a
// worker as a task in a Batch, and the Owner is told how it ended.
package member

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config says which member to make, and what it works with.
type Config struct {
	Plan       *schedule.Plan
	Subscriber int // in Plan.Subscribers
	Ordinal    int // among the subscriber's members or copies, from 1
	Line       *timeline.Timeline
	Owner      Owner
	Books      Books
	Census     *meter.Census // nil if nobody asks which classes and tenants wait
	Random     Random
	Equipment

	Declared *scenario.Copy // nil for the subscriber's own
}

// Equipment is what the members of one subscriber share.
type Equipment struct {
	Calls     *Calls             // where batches wait for a user's handler; nil for a service time
	Store     func(*Member, Job) // starts a job on a real store, and does not block; nil for the model's own
	Linked    bool               // the link is for the bus to impose
	Resource  Resource           // nil unless it uses one
	RateLimit Resource           // likewise

	// Output is nil unless it is a stage. It publishes what follows some events, and then calls Release.
	Output func(completed []schedule.Message, worker *Batch)
}

// Owner lends a member its events.
type Owner interface {
	// Settle ends a lease.
	Settle(*lease.Lease, lease.Ending)

	// Repeats reports whether the member must keep an event of which it has failed so
	// many deliveries, and make the next itself.
	Repeats(deliveries int) bool

	// Wake asks for Work to be called, since the member may now have work or room.
	Wake()
}

// Books is the part of books.Books that a member tells what it does. The overhead
// benchmark's control has books that keep nothing.
type Books interface {
	Taken(*lease.Lease) (owedSince time.Duration, first bool)
	Began(l *lease.Lease, first bool)
	Handled(took time.Duration, events int)
	HandledAgain(schedule.Message)
	Redelivered(*lease.Lease)
	Deliveries(schedule.Message) int64
	Poisoned(m schedule.Message, ordinal int) bool

	WaitedForSlot(time.Duration)
	HeldSlot(time.Duration)
	CallRefused()
	Publishing(change int64)
	StoodStill(time.Duration)

	Stored(*lease.Lease)
	StoreFailed(error)
	Violate(schedule.Message, report.Breach)
	Moved()
}

// Random is a member's random numbers. Its successor carries on with them.
type Random struct{ service, failure, backoff *rand.Rand }

// NewRandom returns those of one of a subscriber's members, from 0.
func NewRandom(plan *schedule.Plan, subscriber, member int) Random {
	seed := subscriber | member<<16
	return Random{plan.Random(schedule.ForService, seed), plan.Random(schedule.ForFailures, seed), plan.Random(schedule.ForBackoffs, seed)}
}

// Member is one consumer.
type Member struct {
	Config
	declared *scenario.Copy
	classes  []class
	queue    *mailbox
	pool     workerPool
	store    store
	link     *link       // nil unless it has one
	lent     lease.Lease // to the owner, so that shedding allocates nothing

	paused       bool
	stalledUntil time.Duration
	crashes      int // so far
	leaving      bool
}

// New returns a member with nothing to do, and no workers until it has Settings.
func New(cfg Config) (*Member, error) {
	m := &Member{Config: cfg, declared: cmp.Or(cfg.Declared, &cfg.Plan.Subscribers[cfg.Subscriber])}
	m.classify()
	m.link = newLink(m)
	m.pool.open(m)
	m.store.open(m)
	return m, m.openMailbox()
}

// timer makes a timer after whose step the owner is woken.
func (m *Member) timer(rank timeline.Rank, step func()) timeline.Timer {
	return timeline.Timer{Rank: rank, Ring: func() {
		step()
		m.Owner.Wake()
	}}
}

// settle ends a lease, once however often the store replays it.
func (m *Member) settle(l *lease.Lease, ending lease.Ending) {
	if l.Kind != lease.Spent {
		m.store.mark(l, lease.Spent)
		ending.MemoryOnly = m.InMemoryOnly(l)
		m.Owner.Settle(l, ending)
	}
}

// Waiting returns how many events the member has and no worker has.
func (m *Member) Waiting() int {
	return m.available() + m.pool.backingOff + len(m.store.early) + m.link.len()
}

// Idle reports whether there is no work, for the workers or the store.
func (m *Member) Idle() bool { return m.Waiting() == 0 && m.pool.busy == 0 && m.store.idle() }

// Empty reports whether nothing would be lost with the member.
func (m *Member) Empty() bool { return m.Idle() && len(m.store.entries) == 0 }

// Excused reports whether one of its own timers explains why nothing is moving.
func (m *Member) Excused() bool {
	p := &m.pool
	return p.backingOff > 0 || p.batchDue.Armed() || m.link.len() > 0 ||
		p.busy > 0 && (m.RateLimit != nil && m.RateLimit.Pacing() || m.Resource != nil && m.Resource.Pacing()) ||
		p.busy > 0 && slices.ContainsFunc(p.batches.all, func(b *Batch) bool { return b.timer.Armed() })
}

// Each visits every event that the member can show, some of them twice.
func (m *Member) Each(visit func(lease.Holding)) {
	show := func(l lease.Lease, place lease.Place) {
		visit(lease.Holding{Message: l.Message, Place: place, MemoryOnly: m.InMemoryOnly(&l)})
	}
	m.eachInMemory(show)
	m.store.each(show)
}

func (m *Member) eachInMemory(visit func(lease.Lease, lease.Place)) {
	m.queue.Each(func(it *item, _ bool) { visit(m.leaseOf(it), lease.InMailbox) })
	for _, t := range m.pool.tasks.all {
		if t.open && t.taken {
			visit(t.lease, lease.InHandler)
		} else if t.open {
			visit(t.lease, lease.InMailbox)
		}
	}
	m.link.each(func(l lease.Lease) { visit(l, lease.InMailbox) })
}
