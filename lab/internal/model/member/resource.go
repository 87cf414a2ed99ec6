package member

import "github.com/gammazero/deque"

// Resource is a pool of slots that the members on one timeline share, first come, first served.
type Resource struct {
	free    int
	waiting deque.Deque[*Batch]
}

// NewResource returns a pool with every slot free.
func NewResource(slots int) *Resource { return &Resource{free: slots} }

// acquire reports whether a slot is free. If not, the batch's timer rings when it has one.
func (r *Resource) acquire(b *Batch) bool {
	if r.free == 0 {
		r.waiting.PushBack(b)
		return false
	}
	r.free--
	return true
}

func (r *Resource) release(b *Batch) {
	line := b.member.Line
	if b.step == handling {
		b.member.Owner.HeldSlot(line.At - b.since)
	}
	if r.waiting.Len() == 0 {
		r.free++
	} else {
		line.Set(&r.waiting.PopFront().timer, line.At)
	}
}

// abandon takes a crashed member's batches out of the line.
func (r *Resource) abandon(m *Member) {
	for range r.waiting.Len() {
		if b := r.waiting.PopFront(); b.member == m {
			m.conclude(b, nil)
		} else {
			r.waiting.PushBack(b)
		}
	}
}
