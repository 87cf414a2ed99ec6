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

	open     bool // it is not settled, and holds its ticket
	taken    bool // by a worker
	first    bool // no handling of its event has begun
	queued   bool // in workerPool.redo
	attempts int
	rounds   int // of all its attempts, on a log
	workers  int // that have it now
	crashes  int // of its member, before it was made
	deadline timeline.Timer
	backoff  timeline.Timer
}

// nextTask prefers what must be done again to what is new.
func (m *Member) nextTask(b *Batch) (t *task) {
	p := &m.pool
	if p.redo.Len() > 0 {
		t = p.redo.PopFront()
		t.queued = false
		return t
	}
	if p.partitions.gates == nil {
		t = m.takeFromMailbox()
	} else if t = p.partitions.next(b); t == nil {
		for t = m.takeFromMailbox(); t != nil && !p.partitions.admit(b, t, m.Partition(&t.lease)); {
			t = m.takeFromMailbox()
		}
	}
	if t != nil {
		m.Census.Leave(t.lease.Scope)
		m.assign(t)
	}
	return t
}

func (m *Member) assign(t *task) {
	m.mark(&t.lease, Replay)
	t.owedSince, t.first = m.Owner.Taken(&t.lease)
	t.taken = true
}

func (m *Member) takeFromMailbox() *task {
	t := m.blankTask()
	if !m.queue.Take(m.Line.At, &t.ticket) {
		m.pool.tasks.put(t)
		return nil
	}
	m.open(t)
	return t
}

func (m *Member) blankTask() *task {
	t, fresh := m.pool.tasks.get()
	if fresh {
		m.wire(t)
	}
	return t
}

// open makes a task of the item on its ticket.
func (m *Member) open(t *task) {
	m.unpack(t.ticket.Item(), &t.lease)
	t.open, t.taken, t.attempts, t.rounds, t.crashes = true, false, 0, 0, m.faults.crashed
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

// attempted gives a task the result of one attempt, and reports whether the worker is to
// wait and make the next one itself.
func (m *Member) attempted(t *task, err error) (wait time.Duration, inPlace bool) {
	p := &m.pool
	switch t.workers--; {
	case !t.open:
	case err == nil:
		m.close(t, Ending{Outcome: ledger.Completed, Handled: true})
	case t.workers > 0 || t.queued: // another attempt may yet succeed
	case p.retry.Allows(t.attempts):
		m.Line.Cancel(&t.deadline)
		if p.inPlace {
			return p.retry.Wait(t.attempts), true
		}
		m.Line.Set(&t.backoff, m.Line.At+m.jittered(p.retry.Wait(t.attempts)))
		p.backingOff++
	case m.Partition == nil:
		m.close(t, Ending{Outcome: ledger.Failed, Cause: ledger.Cause(err.Error()), Handled: true})
	case t.rounds+1 == m.declared.Consume.Attempts:
		m.close(t, Ending{Outcome: ledger.Failed, Cause: DeadLettered, Handled: true})
	case m.leaving:
		m.close(t, Ending{Outcome: ledger.Returned})
	default: // a log cannot take one event back
		t.rounds, t.attempts = t.rounds+1, 0
		m.Owner.Redelivered(&t.lease)
		return 0, true
	}
	m.recycle(t)
	return 0, false
}

func (m *Member) jittered(wait time.Duration) time.Duration {
	if m.pool.retry.Jitter == 0 {
		return wait
	}
	return m.pool.retry.Jittered(wait, m.backoffRandom.Float64())
}

func (m *Member) close(t *task, ending Ending) {
	m.Line.Cancel(&t.deadline)
	t.open, ending.OwedSince = false, t.owedSince
	m.settle(&t.lease, ending)
	m.queue.Done(&t.ticket)
}

func (m *Member) recycle(t *task) {
	if !t.open && t.workers == 0 && !t.queued {
		m.pool.tasks.put(t)
	}
}
