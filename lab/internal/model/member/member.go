// Package member is the receiving end of a delivery: a mailbox, its workers and its
// store, as a state machine on a timeline. It is given events on lease, and tells its
// owner how each one ended. It knows nothing of ledgers' pages, buses or other members.
package member

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config says which member to make, and what it works with.
type Config struct {
	Plan       *schedule.Plan
	Subscriber int // in Plan.Subscribers
	Ordinal    int // among the subscriber's members or copies, from 1
	Line       *timeline.Timeline
	Owner      Owner
	Census     *Census // nil if nobody asks which classes and tenants wait

	Calls  *Calls             // where batches wait for a user's handler; nil for a service time
	Store  func(*Member, Job) // starts a job on a real store, and does not block; nil for the model's own
	Socket bool               // a stall of the connection is for the bus to impose
	Linked bool               // and so is the link

	// Each is nil unless the subscriber has that part.
	Partition func(*Lease) int // of a log
	Resource  *Resource
	Output    func(completed []schedule.Message, worker *Batch) // publishes what follows, and then calls Release
}

// Member is one consumer.
type Member struct {
	Config
	declared *scenario.Copy
	classes  []class
	queue    *mailbox
	pool     workerPool
	faults   faults
	store    storeTracker
	link     *link
	leaving  bool
	lent     Lease // to the owner, so that shedding allocates nothing
	moved    time.Duration

	serviceRandom, failureRandom, backoffRandom *rand.Rand
}

// New returns a member at the start of its run.
func New(cfg Config) (*Member, error) {
	m, seed := &Member{Config: cfg, declared: &cfg.Plan.Subscribers[cfg.Subscriber]}, cfg.Subscriber
	if m.declared.Consume != nil {
		seed |= (cfg.Ordinal - 1) << 16
	}
	m.serviceRandom, m.failureRandom = cfg.Plan.Random(schedule.ForService, seed), cfg.Plan.Random(schedule.ForFailures, seed)
	m.backoffRandom = cfg.Plan.Random(schedule.ForBackoffs, seed)
	m.classify()
	if err := m.openMailbox(); err != nil {
		return nil, err
	}
	m.openLink()
	m.scheduleFaults()
	m.openWorkerPool()
	m.openStore()
	return m, nil
}

// timer makes a timer after whose step the owner dispatches.
func (m *Member) timer(rank timeline.Rank, step func()) timeline.Timer {
	return timeline.Timer{Rank: rank, Ring: func() {
		step()
		m.Owner.Wake()
	}}
}

// Waiting returns how many events the member has and no worker has.
func (m *Member) Waiting() int {
	return m.available() + m.pool.backingOff + len(m.store.early) + m.link.len()
}

// Idle reports whether there is no work, for the workers or the store.
func (m *Member) Idle() bool { return m.Waiting() == 0 && m.pool.busy == 0 && m.store.idle() }

// Excused reports whether the scenario itself explains why nothing is moving.
func (m *Member) Excused() bool {
	p := &m.pool
	return m.Paused() || m.faults.absences > 0 || p.backingOff > 0 || p.batchDue.Armed() || m.link.len() > 0 ||
		p.busy > 0 && slices.ContainsFunc(p.batches.all, func(b *Batch) bool { return b.timer.Armed() })
}

// LastMoved returns when a handling, a fault or a write last ended.
func (m *Member) LastMoved() time.Duration { return m.moved }

// Stop is called once the timeline has stopped. A real store then gets its last jobs.
func (m *Member) Stop() {
	m.queue.RetryRemovals()
	m.StartJob()
	m.flushModelStore()
}

// Place is where a member keeps an event. Of two places for one event, the later is
// the one to report.
type Place uint8

const (
	InMailbox Place = iota
	InHandler
	InStore // and read back from it
)

// Each visits every event that the member can show, some of them twice.
func (m *Member) Each(visit func(Lease, Place)) {
	m.eachInMemory(visit)
	for _, l := range m.store.early {
		visit(l, InMailbox)
	}
	for _, e := range m.store.entries {
		if e.readBack {
			visit(e.lease, InStore)
		} else {
			visit(e.lease, InMailbox)
		}
	}
}

func (m *Member) eachInMemory(visit func(Lease, Place)) {
	m.queue.Each(func(it *item, _ bool) { visit(m.leaseOf(it), InMailbox) })
	for _, t := range m.pool.tasks.all {
		if t.open && t.taken {
			visit(t.lease, InHandler)
		} else if t.open {
			visit(t.lease, InMailbox)
		}
	}
	m.link.each(func(l Lease) { visit(l, InMailbox) })
}
