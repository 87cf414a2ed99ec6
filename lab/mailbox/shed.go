package mailbox

import (
	"errors"
	"fmt"
	"sync"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// loss is a shed message on its way to OnShed.
type loss[T any] struct {
	message Message[T]
	reason  Reason
}

// shed is the queue's callback. The lock is held.
func (m *Mailbox[T]) shed(item *queue.Item[string, parcel[T]], why queue.Reason) {
	reason, counts := Reason(why), &m.counts[item.Class]
	m.refusal = reason
	if commit := item.Value.commit; commit != nil && commit.answer != nil {
		if errors.Is(m.storeErr, ErrUncertain) {
			counts.Uncertain++
			commit.reply(m.storeErr)
			return
		}
		commit.reply(fmt.Errorf("%w: %w", ErrRejected, m.storeErr))
	}
	switch reason {
	case Replaced:
		counts.Replaced++
	case Sampled:
		counts.Sampled++
	case Stale:
		counts.Stale++
	default:
		counts.Rejected++
	}
	if item.Value.commit != nil {
		m.writer.Signal() // a stored hint has expired, perhaps
	}
	if m.config.OnShed == nil {
		return
	}
	if m.losses == nil {
		if m.losses, _ = m.spareLosses.Get().(*[]loss[T]); m.losses == nil {
			m.losses = new([]loss[T])
		}
	}
	*m.losses = append(*m.losses, loss[T]{m.message(item), reason})
}

// unlock releases the lock, and only then declares what was shed under it, so
// that OnShed may call the mailbox and holds up no other goroutine.
func (m *Mailbox[T]) unlock() {
	losses := m.losses
	if losses == nil {
		m.mu.Unlock()
		return
	}
	m.losses = nil
	m.mu.Unlock()
	for _, loss := range *losses {
		m.config.OnShed(loss.message, loss.reason)
	}
	clear(*losses)
	*losses = (*losses)[:0]
	m.spareLosses.Put(losses)
}

// await waits on a condition, unless there are losses to declare first. Either
// way the lock was released, so the caller must look again.
func (m *Mailbox[T]) await(condition *sync.Cond) {
	if m.losses == nil {
		condition.Wait()
		return
	}
	m.unlock()
	m.mu.Lock()
}
