package member

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// task is a lease from when it leaves the mailbox until its last attempt is over.
// After an ack deadline several workers may have it at once. The first to succeed
// ends it, and the others' work is wasted.
type task struct {
	lease     Lease
	ticket    ticket
	owedSince time.Duration

	open            bool // it is not settled, and holds its ticket
	attempts, begun int
	workers         int  // that have it now
	queued          bool // in workerPool.redo
	deadline        timeline.Timer
	backoff         timeline.Timer
}

// nextTask prefers what must be done again to what is new.
func (m *Member) nextTask() *task {
	if m.pool.redo.Len() > 0 {
		t := m.pool.redo.PopFront()
		t.queued = false
		return t
	}
	t, fresh := m.pool.tasks.get()
	if fresh {
		m.wire(t)
	}
	if !m.queue.Take(m.Line.At, &t.ticket) {
		m.pool.tasks.put(t)
		return nil
	}
	t.lease, t.open, t.attempts, t.begun = m.leaseOf(t.ticket.Item()), true, 0, 0
	m.Census.Leave(t.lease.Scope)
	m.store.mark(&t.lease, Replay)
	t.owedSince = m.Owner.Taken(&t.lease)
	return t
}

func (m *Member) wire(t *task) {
	t.deadline = m.timer(timeline.Timeout, func() {
		m.Owner.Redelivered(&t.lease)
		m.requeue(t)
	})
	t.backoff = m.timer(timeline.Timeout, func() {
		m.pool.backingOff--
		m.requeue(t)
	})
}

func (m *Member) requeue(t *task) {
	t.queued = true
	m.pool.redo.PushBack(t)
}

func (m *Member) attempt(t *task) {
	t.attempts++
	t.workers++
	if p := &m.pool; p.ackDeadline > 0 && t.open && p.retry.Allows(t.attempts) {
		m.Line.Set(&t.deadline, m.Line.At+p.ackDeadline)
	}
}

func (m *Member) attempted(t *task, err error) {
	t.workers--
	switch {
	case !t.open:
	case err == nil:
		m.conclude(t, ledger.Completed, "")
	case t.workers > 0 || t.queued: // another attempt may yet succeed
	case m.pool.retry.Allows(t.attempts):
		m.Line.Cancel(&t.deadline)
		m.Line.Set(&t.backoff, m.Line.At+m.pool.retry.Wait(t.attempts))
		m.pool.backingOff++
	default:
		m.conclude(t, ledger.Failed, ledger.Cause(err.Error()))
	}
	m.recycle(t)
}

func (m *Member) conclude(t *task, outcome ledger.Outcome, cause string) {
	m.Line.Cancel(&t.deadline)
	t.open = false
	m.settle(&t.lease, Ending{Outcome: outcome, Cause: cause, Handled: true, OwedSince: t.owedSince})
	m.queue.Done(&t.ticket)
}

func (m *Member) recycle(t *task) {
	if !t.open && t.workers == 0 && !t.queued {
		m.pool.tasks.put(t)
	}
}
