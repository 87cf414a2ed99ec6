package member

import (
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

type faults struct {
	stalls, crashes, absences int // under way
	stalledUntil              time.Duration
	crashed                   int // so far
	poisonous                 bool
	own                       []scenario.Fault
}

func (m *Member) scheduleFaults() {
	for _, f := range m.declared.Faults {
		if !f.Befalls(m.Ordinal) {
			continue
		}
		m.faults.own, m.faults.poisonous = append(m.faults.own, f), m.faults.poisonous || f.Poison > 0
		end := f.At + f.Stall + f.Crash + f.Away
		what, begin, over := "stall", func() { m.stall(end) }, func() { m.faults.stalls-- }
		switch {
		case f.Crash > 0:
			what, begin, over = "crash", m.crash, func() { m.faults.crashes-- }
		case f.Away > 0:
			what, begin, over = "away", func() { m.faults.absences++ }, func() { m.faults.absences-- }
		case f.Poison > 0:
			what, begin, over = fmt.Sprintf("poison, in %d of its events", f.Poison), func() {}, func() {}
		case f.Layer == scenario.Connection && m.Socket:
			what, begin, over = "connection stall", func() {}, func() {}
		case f.Layer == scenario.Connection:
			what = "stall (of the handler: this bus has no connection)"
		}
		m.Line.Set(new(m.timer(timeline.Fault, func() { m.Owner.Faulted(f, what); begin() })), f.At)
		m.Line.Set(new(m.timer(timeline.FaultEnd, func() { m.moved = m.Line.Now; over() })), end)
	}
}

// Paused reports whether a stall or a crash is under way.
func (m *Member) Paused() bool { return m.faults.stalls > 0 || m.faults.crashes > 0 }

// Down reports whether a crash is.
func (m *Member) Down() bool { return m.faults.crashes > 0 }

// ConnectionStall returns how much longer the bus must leave its socket unread. It
// looks at nothing that changes, so any goroutine may ask.
func (m *Member) ConnectionStall(now time.Duration) (left time.Duration) {
	for _, f := range m.faults.own {
		if f.Layer == scenario.Connection && f.At <= now {
			left = max(left, f.At+f.Stall-now)
		}
	}
	return left
}

// stall freezes the service times under way. A user's handler cannot be frozen: it
// finishes its call, and gets no other.
func (m *Member) stall(until time.Duration) {
	delay := until - max(m.Line.At, m.faults.stalledUntil)
	m.faults.stalls++
	m.faults.stalledUntil = max(m.faults.stalledUntil, until)
	for _, b := range m.pool.batches.all {
		if b.timer.Armed() && delay > 0 {
			m.Line.Set(&b.timer, b.timer.At()+delay)
		}
	}
}

// crash wipes the member's memory. Only its store is left.
func (m *Member) crash() {
	m.faults.crashes++
	m.faults.crashed++
	m.Owner.Crashing()
	var inMemory []Lease
	m.eachInMemory(func(l Lease, place Place) {
		if inMemory = append(inMemory, l); place == InMailbox {
			m.Census.Leave(l.Scope)
		}
	})
	slices.SortFunc(inMemory, byID)
	for i := range inMemory {
		m.wipe(&inMemory[i])
	}
	m.abandonTasks()
	m.cutLink()
	if err := m.openMailbox(); err != nil {
		panic("member: a mailbox that opened once did not open again: " + err.Error())
	}
	m.store.crashed()
	m.Owner.Crashed()
}

func (m *Member) wipe(l *Lease) {
	switch {
	case m.store.has(l):
	case m.classes[l.Class].byPublisher: // still the publisher's to write
		m.store.early = append(m.store.early, *l)
	default:
		m.settle(l, Ending{Outcome: ledger.Dropped, Cause: "lost in a crash"})
	}
}

// abandonTasks frees the workers. A call of a user's handler runs on, to no effect.
func (m *Member) abandonTasks() {
	p := &m.pool
	for _, t := range p.tasks.all {
		m.Line.Cancel(&t.deadline)
		m.Line.Cancel(&t.backoff)
		if t.open || t.queued {
			t.open, t.queued = false, false
			m.recycle(t)
		}
	}
	p.partitions.clear()
	if m.Resource != nil {
		m.Resource.abandon(m)
	}
	for _, b := range p.batches.all {
		if b.timer.Armed() {
			m.abandon(b)
		}
	}
	if m.Calls != nil {
		m.Calls.withdraw(m)
	}
	m.Line.Cancel(&p.batchDue)
	p.gate.Taken()
	p.redo.Clear()
	p.backingOff = 0
}

func (m *Member) abandon(b *Batch) {
	if m.Line.Cancel(&b.timer); m.Resource != nil && b.step <= handling {
		m.Resource.release(b)
	}
	if b.step == backingOff {
		b.tasks = b.tasks[:0] // their attempt is over
	}
	m.conclude(b, nil)
}

// Recall hands back the leases that no worker has begun on, as a member does that is
// about to leave. What its store holds stays.
func (m *Member) Recall() {
	m.leaving = true
	for m.dropOldest(Ending{Outcome: ledger.Returned}) {
	}
	var crossing []Lease
	m.link.each(func(l Lease) { crossing = append(crossing, l) })
	m.cutLink()
	for _, l := range crossing {
		m.shed(&l, Ending{Outcome: ledger.Returned})
	}
	m.pool.partitions.clear()
	for _, t := range m.pool.tasks.all {
		if t.open && !t.taken {
			m.Census.Leave(t.lease.Scope)
			m.close(t, Ending{Outcome: ledger.Returned})
			m.recycle(t)
		}
	}
}

// Rejoin follows Recall.
func (m *Member) Rejoin() { m.leaving = false }
