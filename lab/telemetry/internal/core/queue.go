package core

import (
	"context"
	"errors"
	"math/bits"
	"sync/atomic"
)

// The two ways in which a send is refused.
var (
	ErrCapacityExceeded = errors.New("forwarder is at capacity")
	ErrUnavailable      = errors.New("forwarder is not running")
)

// sealed is set in Queue.tail when the incarnation stops. Sharing a word with
// the position means that no claim can slip in after the lost events are counted.
const sealed = 1 << 63

// padding keeps fields that different cores write on different cache lines.
type padding [64]byte

// Queue is the ring of one incarnation: many producers, one consumer, no lock.
//
// Positions only grow. Those in [head, tail) hold a slot: a producer has claimed
// them and their handlers have not yet returned. A queue is never reused, so a
// late producer or an abandoned handler can only ever touch its own.
type Queue struct {
	capacity uint64
	mask     uint64
	slots    []slot
	lanes    atomic.Pointer[[]anyLane] // by event index, copied on write

	asleep  atomic.Bool
	alarm   chan struct{} // holds the token that wakes the consumer
	idle    chan struct{} // the consumer offers on it while it has nothing to do
	stopped chan struct{}

	_     padding
	tail  atomic.Uint64
	limit atomic.Uint64 // a past head plus capacity; spares most sends a read of head
	_     padding
	head  atomic.Uint64
	_     padding
}

type slot struct {
	filled atomic.Uint64 // one past the position last published here
	lane   anyLane
}

// NewQueue returns an empty ring.
func NewQueue(capacity int) *Queue {
	size := 1 << bits.Len(uint(capacity-1))
	q := &Queue{
		capacity: uint64(capacity),
		mask:     uint64(size - 1),
		slots:    make([]slot, size),
		alarm:    make(chan struct{}, 1),
		idle:     make(chan struct{}),
		stopped:  make(chan struct{}),
	}
	q.lanes.Store(new([]anyLane))
	return q
}

// claim takes the next position. It goes round again only when another producer
// has just taken one. Adding first and undoing on overflow would need no loop,
// but would refuse an event that fits while someone else's undo is pending.
func (q *Queue) claim() (position uint64, err error) {
	for {
		tail := q.tail.Load()
		if tail&sealed != 0 {
			return 0, ErrUnavailable
		}
		if tail >= q.limit.Load() {
			// head is read after tail, so the queue really was full at this read.
			limit := q.head.Load() + q.capacity
			if tail >= limit {
				return 0, ErrCapacityExceeded
			}
			q.limit.Store(limit)
		}
		if q.tail.CompareAndSwap(tail, tail+1) {
			return tail, nil
		}
	}
}

// publish shows the consumer a claimed position whose cell in l has been written.
func (q *Queue) publish(position uint64, l anyLane) {
	s := &q.slots[position&q.mask]
	s.lane = l
	s.filled.Store(position + 1)
	q.wake()
}

// next returns the lane of the event at head, or nil if none is published there.
func (q *Queue) next(head uint64) anyLane {
	if s := &q.slots[head&q.mask]; s.filled.Load() == head+1 {
		return s.lane
	}
	return nil
}

// HandleNext runs the oldest event's handlers, and reports whether there was one.
func (q *Queue) HandleNext(ctx context.Context) bool {
	head := q.head.Load()
	l := q.next(head)
	if l == nil {
		return false
	}
	l.deliver(ctx, head&q.mask)
	// An event overtaken by a stop keeps its slot, and so counts as lost.
	if ctx.Err() == nil {
		q.head.Store(head + 1)
	}
	return true
}

func (q *Queue) wake() {
	if q.asleep.Load() && q.asleep.Swap(false) {
		select {
		case q.alarm <- struct{}{}:
		default:
		}
	}
}

// Sleep blocks the consumer until there may be an event, or other work to do.
func (q *Queue) Sleep(hasOtherWork func() bool) {
	// Say so first and look second. Producers do the reverse, so one sees the other.
	q.asleep.Store(true)
	defer q.asleep.Store(false)
	head := q.head.Load()
	if q.next(head) != nil || hasOtherWork() {
		return
	}
	idle := q.idle
	if q.tail.Load() != head {
		idle = nil // a producer is between claim and publish
	}
	select {
	case <-q.alarm:
	case <-q.stopped:
	case idle <- struct{}{}:
	}
}

// WaitIdle returns once the consumer has found nothing to do since the call began.
func (q *Queue) WaitIdle(ctx context.Context) error {
	// The first offer may rest on a look taken before this call. The second cannot.
	for range 2 {
		select {
		case <-q.idle:
		case <-q.stopped:
			return ErrUnavailable
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Seal ends admission and settles every position that was ever claimed.
func (q *Queue) Seal() (handled, lost uint64) {
	tail := q.tail.Or(sealed)
	head := q.head.Load()
	close(q.stopped)
	return head, tail - head
}

// Handled returns how many events have been handled.
func (q *Queue) Handled() uint64 { return q.head.Load() }

// Slots returns how many are taken, and how many there are. A nil queue has none.
func (q *Queue) Slots() (taken, capacity int) {
	if q == nil {
		return 0, 0
	}
	head := q.head.Load() // first, so that it cannot be past the tail
	return int(min(q.tail.Load()&^sealed-head, q.capacity)), int(q.capacity)
}
