package member

import "github.com/gammazero/deque"

// Calls are the batches that wait for a driver to call a user's handler with them.
// The members of one subscriber share it.
type Calls struct {
	ready deque.Deque[*Batch]
}

// Len returns how many batches wait for Begin.
func (c *Calls) Len() int { return c.ready.Len() }

// Begin returns the next batch, which goes back through its Finish.
func (c *Calls) Begin() *Batch {
	b := c.ready.PopFront()
	b.begin()
	return b
}

// Finish takes what the handler returned.
func (b *Batch) Finish(err error) {
	if m := b.member; !m.Line.Stopped() {
		m.Books.StoodStill(m.Line.Now - b.since - m.pool.Service.Declared())
		// A handler cannot be slowed from outside, so its worker waits out the difference.
		if took := m.Line.At - b.since; b.slowed(took) > took {
			b.err = err
			b.wait(b.slowed(took) - took)
			return
		}
		b.finish(err)
		m.Owner.Wake()
	}
}
