// Package fanout is the lab's built-in bus. It pushes every value to every
// subscriber's inbox and never pushes back: an inbox grows as far as it must.
package fanout

import "sync"

// keepLimit is the largest buffer that is reused. A larger one came from a
// backlog, and its memory goes back to the runtime.
const keepLimit = 1 << 13

// Bus carries values to the inboxes that were added before the first Publish.
type Bus[T any] []*Inbox[T]

// Publish appends values to every inbox.
func (b Bus[T]) Publish(values ...T) {
	for _, inbox := range b {
		inbox.Push(values...)
	}
}

// Inbox is one subscriber's unbounded queue. Any goroutine may push, and one takes.
type Inbox[T any] struct {
	mu      sync.Mutex
	waiting []T
	ready   chan struct{}
	_       [24]byte // a cache line to itself, so that subscribers do not slow each other
}

// NewInbox returns an empty inbox.
func NewInbox[T any]() *Inbox[T] { return &Inbox[T]{ready: make(chan struct{}, 1)} }

// Push appends values. It waits for nothing longer than a swap of slices.
func (in *Inbox[T]) Push(values ...T) {
	in.mu.Lock()
	wasEmpty := len(in.waiting) == 0
	in.waiting = append(in.waiting, values...)
	in.mu.Unlock()
	if wasEmpty {
		select {
		case in.ready <- struct{}{}:
		default:
		}
	}
}

// Ready receives when values may have come since the last Take.
func (in *Inbox[T]) Ready() <-chan struct{} { return in.ready }

// Take returns all that is waiting, and takes the caller's last batch to fill next.
func (in *Inbox[T]) Take(used []T) []T {
	if cap(used) > keepLimit {
		used = nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	batch := in.waiting
	in.waiting = used[:0]
	return batch
}
