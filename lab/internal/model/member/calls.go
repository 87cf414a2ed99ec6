package member

import "github.com/gammazero/deque"

// Calls are the batches that wait for a driver to call a user's handler with them.
// The members of one subscription share it.
type Calls struct {
	ready deque.Deque[*Batch]
}

// Len returns how many batches wait for Begin.
func (c *Calls) Len() int { return c.ready.Len() }

// Begin returns the next batch, which goes back through its Finish.
func (c *Calls) Begin() *Batch {
	b := c.ready.PopFront()
	b.member.begin(b)
	return b
}

// Finish takes what the handler returned. If it reports true, the batch has begun again
// with the worker's next event.
func (b *Batch) Finish(err error) (again bool) {
	m := b.member
	if m.Line.Stopped() {
		return false
	}
	if t := b.tasks[0]; err != nil || !m.steady(t) || !m.Owner.Completed(&t.lease, t.owedSince, m.Line.At-b.since) {
		m.Owner.StoodStill(m.Line.Now - b.since - m.Service())
		m.finish(b, err)
	} else if m.carryOn(b, t) {
		return true
	}
	m.Owner.Wake()
	return false
}

// steady reports whether all that follows from a task's success is that its worker takes
// the next event, as it does while there is a backlog.
func (m *Member) steady(t *task) bool {
	p := &m.pool
	return p.simple && t.open && p.busy == p.workers && p.redo.Len()+m.Calls.Len() == 0 && m.queue.Len() > 0 && !m.Paused()
}

// carryOn gives a steady worker its next event in the same task and batch, or else frees it.
func (m *Member) carryOn(b *Batch, t *task) bool {
	m.moved, m.pool.freedAt = m.Line.Now, m.Line.At
	if m.queue.Done(&t.ticket); !m.queue.Take(m.Line.At, &t.ticket) {
		t.open, t.workers = false, 0
		m.recycle(t)
		m.release(b)
		return false
	}
	m.open(t)
	m.Census.Leave(t.lease.Scope)
	t.taken, t.attempts, t.owedSince = true, 1, t.lease.Due
	b.Messages[0], b.since = t.lease.Message, m.Line.At
	m.Owner.CarriedOn(&t.lease)
	return true
}

// withdraw frees a member's workers whose calls have not begun.
func (c *Calls) withdraw(m *Member) {
	for range c.ready.Len() {
		if b := c.ready.PopFront(); b.member == m {
			m.abandon(b)
		} else {
			c.ready.PushBack(b)
		}
	}
}
