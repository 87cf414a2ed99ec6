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

// Finish takes what the handler returned.
func (b *Batch) Finish(err error) {
	m := b.member
	if m.Line.Stopped() {
		return
	}
	m.Owner.StoodStill(m.Line.Now - b.since - m.Service())
	m.finish(b, err)
	m.Owner.Wake()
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
