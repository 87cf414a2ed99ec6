package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// grace is how long a handler, and then the store, is given to wind up.
const grace = time.Second

// Leftover is what a mailbox had not handled when it shut down.
type Leftover[T any] struct {
	Abandoned []Message[T] // accepted, and only in memory: lost unless the caller keeps them
	Kept      int          // in the store, to be delivered when it is next opened
}

// Shutdown rejects new messages and handles those that wait, until there are
// none or ctx ends. Then it ends the handlers' context; a handler that returns
// an error after that has not failed, and its messages are left over.
//
// The error is nil if everything was handled and the store is up to date.
//
// Past the end of ctx, Shutdown waits at most two seconds for handlers to return
// and for the store to hear what they finished. Only a handler or store that
// ignores its context outlives the call. It may be called again.
func (m *Mailbox[T]) Shutdown(ctx context.Context) (Leftover[T], error) {
	m.announce(func() { m.closed = true })
	select {
	case <-m.done:
	case <-ctx.Done():
		m.announce(func() { m.stopped.Store(true); m.stopHandling() })
		m.windUp()
	}
	m.announce(m.stopStoring)
	m.windUp()

	m.mu.Lock()
	defer m.mu.Unlock()
	left := m.leftover()
	if n := len(left.Abandoned); n+left.Kept > 0 {
		return left, fmt.Errorf("mailbox: shut down with %d messages abandoned and %d kept in the store: %w",
			n, left.Kept, cmp.Or(ctx.Err(), context.Canceled))
	}
	if m.goroutines > 0 {
		return left, errors.New("mailbox: shut down, but a call of the store or a callback has not returned")
	}
	if n := m.queue.Unremoved(); n > 0 {
		return left, fmt.Errorf("mailbox: %d finished messages are still in the store, and will be delivered again: %w",
			n, cmp.Or(m.removeErr, context.Canceled))
	}
	return left, nil
}

// announce makes a change that every goroutine must see.
func (m *Mailbox[T]) announce(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.wakeAll()
}

func (m *Mailbox[T]) windUp() {
	select {
	case <-m.done:
	case <-time.After(grace):
	}
}

func (m *Mailbox[T]) leftover() (left Leftover[T]) {
	note := func(item *queue.Item[string, parcel[T]]) {
		switch commit := item.Value.commit; {
		case commit != nil && commit.stored:
			left.Kept++
		case commit != nil && commit.answer != nil:
			// The store has not come back, and the caller of Put must not hang with it.
			commit.answer <- fmt.Errorf("%w: it had not answered at shutdown", ErrUncertain)
			commit.answer = make(chan error, 1)
		default:
			left.Abandoned = append(left.Abandoned, m.message(item))
		}
	}
	m.inFlight(note)
	left.Abandoned = append(left.Abandoned, m.unfinished()...)
	for r := m.express.first; r != nil; r = r.next {
		left.Abandoned = append(left.Abandoned, r.messages...)
	}
	m.queue.Each(func(item *queue.Item[string, parcel[T]], _ bool) { note(item) })
	return left
}
