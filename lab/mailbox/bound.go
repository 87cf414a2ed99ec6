package mailbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// Bound limits all that a mailbox holds, in any mode: the messages that wait, are
// being handled or are to be tried again. A limit of zero is none. A message that
// takes no more room, as when it replaces another, always gets in.
type Bound struct {
	// Bytes limits the sum of the messages' sizes. A message with no Size counts
	// as its length if it is a string or a []byte, and else as that of its encoding.
	Bytes    int64
	Messages int
	WhenFull WhenFull
}

// WhenFull is what [Mailbox.Put] does when the [Bound] has no room.
type WhenFull uint8

// The choices. A message for which no room is made is rejected with [ErrFull].
const (
	RefuseNew  = WhenFull(queue.RefuseNew)  // make none
	Wait       = WhenFull(queue.Wait)       // wait for room, in order of arrival, until Put's context ends
	ShedOldest = WhenFull(queue.ShedOldest) // shed the oldest hints as Evicted, if that makes enough
)

func (b Bound) core() queue.Bound {
	return queue.Bound{Bytes: b.Bytes, Items: b.Messages, WhenFull: queue.WhenFull(b.WhenFull)}
}

// measure finds the size of a value, so that none slips past the bound unweighed.
func (m *Mailbox[T]) measure(value T) (int32, error) {
	switch value := any(value).(type) {
	case string:
		return sizeOf(value), nil
	case []byte:
		return sizeOf(value), nil
	}
	data, err := m.config.encode(value)
	if err != nil {
		return 0, fmt.Errorf("a bound in bytes needs Message.Size, or a value that can be encoded: %w", err)
	}
	return sizeOf(data), nil
}

// blockedPut is a call of Put that waits for room.
type blockedPut[T any] struct {
	item   item[T]
	answer chan error
}

// awaitRoom joins the line and returns Put's answer. It releases the lock.
func (m *Mailbox[T]) awaitRoom(ctx context.Context, put *blockedPut[T]) error {
	m.blocked = append(m.blocked, put)
	m.dispatch()
	m.unlock()
	select {
	case err := <-put.answer:
		return err
	case <-ctx.Done():
	}

	m.mu.Lock()
	place := slices.Index(m.blocked, put)
	if place < 0 { // it got in at the last moment
		m.mu.Unlock()
		return awaitStore(ctx, put.answer)
	}
	m.blocked = slices.Delete(m.blocked, place, place+1)
	m.counts[put.item.Class].Offered++
	m.shed(&put.item, queue.Full)
	m.dispatch() // the next in line may be smaller
	m.unlock()
	return fmt.Errorf("%w: %w", ErrFull, ctx.Err())
}

// admitBlocked lets in the first Put of the line, if there is room. The lock is held.
func (m *Mailbox[T]) admitBlocked() bool {
	if len(m.blocked) == 0 {
		return false
	}
	put, now := m.blocked[0], m.now()
	if *m.queue.Draft() = put.item; m.queue.MustWait(now) {
		return false
	}
	m.blocked = popFront(m.blocked)
	if committing, err := m.admit(now); committing {
		put.item.Value.commit.answer = put.answer
	} else {
		put.answer <- err
	}
	return true
}

// popFront leaves no reference to the first element, nor to an emptied slice.
func popFront[E any](line []E) []E {
	if clear(line[:1]); len(line) == 1 {
		return nil
	}
	return line[1:]
}
