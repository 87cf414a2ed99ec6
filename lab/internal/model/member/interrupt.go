package member

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
)

// Pause starts no more handlings until Resume, and freezes the service times under way
// until an instant. A user's handler cannot be frozen: it finishes its call, and gets no other.
func (m *Member) Pause(until time.Duration) {
	delay := until - max(m.Line.At, m.stalledUntil)
	m.paused, m.stalledUntil = true, max(m.stalledUntil, until)
	for _, b := range m.pool.batches.all {
		if b.timer.Armed() && delay > 0 {
			m.Line.Set(&b.timer, b.timer.At()+delay)
		}
	}
}

// Resume follows Pause or Crash.
func (m *Member) Resume() { m.paused = false }

// Crash wipes the member's memory, and pauses it. Only its store is left, and its mailbox
// is in normal mode. What it had is dropped, with this cause.
func (m *Member) Crash(cause string) {
	m.paused, m.store.crashCause = true, cause
	m.crashes++
	var inMemory []lease.Lease
	m.eachInMemory(func(l lease.Lease, place lease.Place) {
		if inMemory = append(inMemory, l); place == lease.InMailbox {
			m.Census.Leave(l.Scope)
		}
	})
	slices.SortFunc(inMemory, byID)
	for i := range inMemory {
		m.store.wipe(&inMemory[i])
	}
	m.abandonTasks()
	m.link.cut()
	if err := m.openMailbox(); err != nil {
		panic("member: a mailbox that opened once did not open again: " + err.Error())
	}
	m.store.crashed()
}

// abandonTasks frees the workers. A call of a user's handler runs on, to no effect.
func (m *Member) abandonTasks() {
	p := &m.pool
	for _, t := range p.tasks.all {
		m.Line.Cancel(&t.deadline)
		m.Line.Cancel(&t.backoff)
		if t.open || t.queued {
			t.open, t.queued = false, false
			t.recycle()
		}
	}
	p.partitions.clear()
	for _, r := range []Resource{m.RateLimit, m.Resource} {
		if r != nil {
			r.Abandon(m)
		}
	}
	for _, b := range p.batches.all {
		if b.step == publishing {
			b.tasks = b.tasks[:0] // which would have been tried again afterwards
		}
		if b.timer.Armed() {
			b.abandon()
		}
	}
	if m.Calls != nil {
		withdraw(&m.Calls.ready, m, (*Batch).abandon)
	}
	m.Line.Cancel(&p.batchDue)
	p.gate.Taken()
	p.redo.Clear()
	p.backingOff = 0
}

// Recall hands back the leases that no worker has begun on, as a member does that is
// about to leave. What its store holds stays.
func (m *Member) Recall() {
	returned := lease.Ending{Outcome: ledger.Returned}
	m.leaving = true
	for m.dropOldest(returned) {
	}
	var crossing []lease.Lease
	m.link.each(func(l lease.Lease) { crossing = append(crossing, l) })
	m.link.cut()
	for _, l := range crossing {
		m.shed(&l, returned)
	}
	m.pool.partitions.clear()
	for _, t := range m.pool.tasks.all {
		if t.open && !t.taken {
			m.Census.Leave(t.lease.Scope)
			t.close(returned)
			t.recycle()
		}
	}
}

// Rejoin follows Recall.
func (m *Member) Rejoin() { m.leaving = false }
