package member

import "github.com/gammazero/deque"

// Resource is what a handling needs besides a worker. The members on one timeline share it.
type Resource interface {
	// Acquire reports whether a batch may go on at once. If not, its Release is called when it may.
	Acquire(*Batch) bool

	// Release follows a handling, or a crash in the middle of one.
	Release(*Batch)

	// Abandon frees the workers of a crashed member that are still waiting.
	Abandon(*Member)
}

// slots is a pool, first come, first served.
type slots struct {
	free    int
	waiting deque.Deque[*Batch]
}

// NewSlots returns a pool with every slot free.
func NewSlots(count int) Resource { return &slots{free: count} }

func (s *slots) Acquire(b *Batch) bool {
	if s.free == 0 {
		s.waiting.PushBack(b)
		return false
	}
	s.free--
	return true
}

func (s *slots) Release(*Batch) {
	if s.waiting.Len() == 0 {
		s.free++
	} else {
		s.waiting.PopFront().Release()
	}
}

func (s *slots) Abandon(m *Member) { withdraw(&s.waiting, m, func(b *Batch) { b.conclude(nil) }) }

// withdraw takes one member's batches out of a queue.
func withdraw(queue *deque.Deque[*Batch], m *Member, each func(*Batch)) {
	for range queue.Len() {
		if b := queue.PopFront(); b.member == m {
			each(b)
		} else {
			queue.PushBack(b)
		}
	}
}
