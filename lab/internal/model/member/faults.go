package member

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

type faults struct {
	stalls, crashes int // under way
	stalledUntil    time.Duration
}

func (m *Member) scheduleFaults() {
	for _, f := range m.declared.Faults {
		end := f.At + f.Stall + f.Crash
		what, begin, over := "stall", func() { m.stall(end) }, func() { m.faults.stalls-- }
		switch {
		case f.Crash > 0:
			what, begin, over = "crash", m.crash, func() { m.faults.crashes-- }
		case f.Layer == scenario.Connection && m.Socket:
			what, begin, over = "connection stall", func() {}, func() {}
		case f.Layer == scenario.Connection:
			what = "stall (of the handler: this bus has no connection)"
		}
		m.Line.Set(new(m.timer(timeline.Fault, func() { m.Owner.Faulted(f.At, end, what); begin() })), f.At)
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
	for _, f := range m.declared.Faults {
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
		if b.finish.Armed() && delay > 0 {
			m.Line.Set(&b.finish, b.finish.At()+delay)
		}
	}
}

// crash wipes the member's memory. Only its store is left.
func (m *Member) crash() {
	m.faults.crashes++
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
	if err := m.openMailbox(); err != nil {
		panic("member: a mailbox that opened once did not open again: " + err.Error())
	}
	m.store.crashed()
	m.Owner.Crashed()
}

func (m *Member) wipe(l *Lease) {
	switch {
	case m.store.has(l.Message):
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
	for _, b := range p.batches.all {
		if b.finish.Armed() {
			m.Line.Cancel(&b.finish)
			m.free(b, nil)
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
