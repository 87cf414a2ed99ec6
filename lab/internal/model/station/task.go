package station

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// task is an event from when it leaves the mailbox until its last attempt is over.
// After an ack deadline several workers may have it at once. The first to succeed
// ends it, and the others' work is wasted.
type task struct {
	message   schedule.Message
	ticket    ticket
	owedSince time.Duration

	open     bool // it has no outcome, and holds its ticket
	fresh    bool // its first handling has not begun
	attempts int
	inHands  int
	queued   bool // in crew.redo
	deadline alarm
	backoff  alarm
}

// nextTask prefers what must be done again to what is new.
func (s *Station) nextTask() *task {
	if len(s.crew.redo) > 0 {
		t := s.crew.redo[0]
		s.crew.redo, t.queued = popFront(s.crew.redo), false
		return t
	}
	t, made := s.crew.tasks.get()
	if made {
		s.wire(t)
	}
	if !s.queue.Take(s.at, &t.ticket) {
		s.recycle(t)
		return nil
	}
	m := messageOf(t.ticket.Item())
	t.message, t.open, t.attempts = m, true, 0
	s.leftQueue(uint16(m.Tenant))
	t.owedSince, t.fresh = s.handOver(m)
	return t
}

func (s *Station) wire(t *task) {
	redo := func() { s.crew.redo, t.queued = append(s.crew.redo, t), true }
	t.deadline = alarm{rank: timeoutRank, ring: func() {
		s.redelivered(t.message)
		redo()
	}}
	t.backoff = alarm{rank: timeoutRank, ring: func() {
		s.crew.backingOff--
		redo()
	}}
}

func (s *Station) attempt(t *task) {
	t.attempts++
	t.inHands++
	if retry := s.crew.retry; retry.AckDeadline > 0 && t.open && t.attempts < retry.Attempts {
		s.alarms.set(&t.deadline, s.at+retry.AckDeadline)
	}
}

func (s *Station) attempted(t *task, err error) {
	t.inHands--
	switch {
	case !t.open:
	case err == nil:
		s.conclude(t, ledger.Completed, "")
	case t.inHands > 0 || t.queued: // another attempt may yet succeed
	case t.attempts < s.crew.retry.Attempts:
		s.alarms.cancel(&t.deadline)
		s.alarms.set(&t.backoff, s.at+s.crew.retry.Backoff)
		s.crew.backingOff++
	default:
		s.conclude(t, ledger.Failed, Cause(err.Error()))
	}
	s.recycle(t)
}

func (s *Station) conclude(t *task, outcome ledger.Outcome, cause string) {
	s.alarms.cancel(&t.deadline)
	t.open = false
	s.endHandled(t.message, t.owedSince, outcome, cause)
	s.queue.Done(&t.ticket)
}

func (s *Station) recycle(t *task) {
	if !t.open && t.inHands == 0 && !t.queued {
		s.crew.tasks.free = append(s.crew.tasks.free, t)
	}
}
