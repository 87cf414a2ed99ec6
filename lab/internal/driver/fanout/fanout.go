// Package fanout is the lab's built-in bus. It pushes every value to every
// subscriber's inbox and never pushes back: an inbox grows as far as it must.
package fanout

import "sync"

const (
	// An inbox grows by the chunk, so that growing never copies a backlog.
	chunkSize = 1024
	// spareLimit bounds the chunks kept for reuse, so that a drained backlog's
	// memory goes back to the runtime.
	spareLimit = 8
)

// Bus carries values to the inboxes that were added before the first Publish.
type Bus[T any] []*Inbox[T]

// Publish appends values to every inbox.
func (b Bus[T]) Publish(values ...T) {
	for _, inbox := range b {
		inbox.Push(values...)
	}
}

// Inbox is one subscriber's unbounded queue. Any goroutine may push, and one drains.
type Inbox[T any] struct {
	mu      sync.Mutex
	filling []T
	full    [][]T // older than filling, in order
	spare   [][]T
	ready   chan struct{}
	drained [][]T    // the reader's, until it next holds the lock
	_       [16]byte // whole cache lines, so that subscribers do not slow each other
}

// NewInbox returns an empty inbox.
func NewInbox[T any]() *Inbox[T] { return &Inbox[T]{ready: make(chan struct{}, 1)} }

// Push appends values. It waits for nothing longer than a swap of slices.
func (in *Inbox[T]) Push(values ...T) {
	in.mu.Lock()
	wasEmpty := len(in.filling) == 0
	for i := range values {
		if len(in.filling) == chunkSize {
			in.full = append(in.full, in.filling)
			if in.filling = in.takeSpare(); in.filling == nil {
				in.filling = make([]T, 0, chunkSize)
			}
		}
		in.filling = append(in.filling, values[i])
	}
	in.mu.Unlock()
	if wasEmpty {
		select {
		case in.ready <- struct{}{}:
		default:
		}
	}
}

func (in *Inbox[T]) takeSpare() (chunk []T) {
	if last := len(in.spare) - 1; last >= 0 {
		chunk, in.spare[last], in.spare = in.spare[last], nil, in.spare[:last]
	}
	return chunk
}

// Ready receives when values may have come since the last Drain.
func (in *Inbox[T]) Ready() <-chan struct{} { return in.ready }

// Drain gives read all that is waiting, in order and with no lock held. read must
// not keep a batch.
func (in *Inbox[T]) Drain(read func(batch []T)) {
	in.mu.Lock()
	in.spare = append(in.spare, in.drained[:min(len(in.drained), spareLimit-len(in.spare))]...)
	clear(in.drained)
	chunks := append(in.full, in.filling)
	in.full, in.filling = in.drained[:0], in.takeSpare()
	in.mu.Unlock()

	for i, chunk := range chunks {
		read(chunk)
		if chunks[i] = nil; i < spareLimit {
			clear(chunk)
			chunks[i] = chunk[:0]
		}
	}
	in.drained = chunks[:min(len(chunks), spareLimit)]
}
