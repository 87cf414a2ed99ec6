package member

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// task is a lease from when it leaves the mailbox until its last attempt is over.
// After an ack deadline several workers may have it at once. The first to succeed
// ends it. The others' work is wasted, and may overwrite a newer value.
type task struct {
	member    *Member
	lease     lease.Lease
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

func (m *Member) newTask() *task {
	t := &task{member: m}
	t.deadline = m.timer(timeline.Timeout, func() {
		m.Books.Redelivered(&t.lease)
		t.requeue()
	})
	t.backoff = m.timer(timeline.Timeout, func() {
		m.pool.backingOff--
		t.requeue()
	})
	return t
}

func (t *task) requeue() {
	t.queued = true
	t.member.pool.redo.PushBack(t)
}

func (t *task) attempt() {
	t.attempts++
	t.workers++
	if m, p := t.member, &t.member.pool; p.ackDeadline > 0 && t.open && p.retry.Allows(t.attempts) {
		m.Line.Set(&t.deadline, m.Line.At+p.ackDeadline)
	}
}

// attempted takes the result of one attempt, and reports whether the worker is to
// wait and make the next one itself.
func (t *task) attempted(err error) (wait time.Duration, inPlace bool) {
	m, p := t.member, &t.member.pool
	switch t.workers--; {
	case !t.open:
		if err == nil && t.crashes == m.crashes && t.lease.Kind != lease.Spent {
			m.Books.HandledAgain(t.lease.Message)
		}
	case err == nil:
		t.close(lease.Ending{Outcome: ledger.Completed, Handled: true})
	case t.workers > 0 || t.queued: // another attempt may yet succeed
	case p.retry.Allows(t.attempts):
		m.Line.Cancel(&t.deadline)
		if p.inPlace {
			return p.retry.Wait(t.attempts), true
		}
		m.Line.Set(&t.backoff, m.Line.At+m.jittered(p.retry.Wait(t.attempts)))
		p.backingOff++
	case !m.Owner.Repeats(t.rounds + 1):
		t.close(lease.Ending{Outcome: ledger.Failed, Cause: ledger.Cause(err.Error()), Handled: true})
	case m.leaving:
		t.close(lease.Ending{Outcome: ledger.Returned})
	default:
		t.rounds, t.attempts = t.rounds+1, 0
		m.Books.Redelivered(&t.lease)
		return 0, true
	}
	t.recycle()
	return 0, false
}

func (m *Member) jittered(wait time.Duration) time.Duration {
	if m.pool.retry.Jitter == 0 {
		return wait
	}
	return m.pool.retry.Jittered(wait, m.Random.backoff.Float64())
}

func (t *task) close(ending lease.Ending) {
	m := t.member
	m.Line.Cancel(&t.deadline)
	t.open, ending.OwedSince = false, t.owedSince
	m.settle(&t.lease, ending)
	m.queue.Done(&t.ticket)
}

func (t *task) recycle() {
	if !t.open && t.workers == 0 && !t.queued {
		t.member.pool.tasks.put(t)
	}
}
