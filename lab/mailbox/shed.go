package mailbox

import (
	"errors"
	"fmt"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// loss is a shed message on its way to OnShed.
type loss[T any] struct {
	message Message[T]
	reason  Reason
}

// shed is the queue's callback. The lock is held.
func (m *Mailbox[T]) shed(it *item[T], why queue.Reason) {
	reason, counts := Reason(why), &m.counts[it.Class]
	m.refusal = reason
	if commit := it.Value.commit; commit != nil && commit.answer != nil {
		if errors.Is(m.writer.refusal, ErrUncertain) {
			counts.Uncertain++
			commit.reply(m.writer.refusal)
			return
		}
		commit.reply(fmt.Errorf("%w: %w", ErrRejected, m.writer.refusal))
	}
	switch reason {
	case Replaced:
		counts.Replaced++
	case Sampled:
		counts.Sampled++
	case Stale:
		counts.Stale++
	case Evicted:
		counts.Evicted++
	default:
		counts.Rejected++
	}
	if m.config.OnShed == nil {
		return
	}
	if m.losses == nil {
		m.losses = m.spares.losses.get()
	}
	*m.losses = append(*m.losses, loss[T]{m.message(it), reason})
}

// refuse counts and declares a message that Put rejects before the queue has seen it.
func (m *Mailbox[T]) refuse(class int, message *Message[T], reason Reason, err error) error {
	m.mu.Lock()
	if class < 0 {
		m.unclassed++
	} else {
		m.counts[class].Offered++
		m.counts[class].Rejected++
	}
	m.mu.Unlock()
	// An OnShed that puts a message in its turn would hear of that one too, without end.
	if m.config.OnShed != nil && !m.refusing.includeCaller() {
		refused := loss[T]{*message, reason}
		m.refusing.run(func() { m.declare(&refused) })
	}
	return err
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
	for i := range *losses {
		m.declare(&(*losses)[i])
	}
	clear(*losses)
	*losses = (*losses)[:0]
	m.spares.losses.put(losses)
}

func (m *Mailbox[T]) declare(loss *loss[T]) {
	defer logPanic("OnShed")
	m.config.OnShed(loss.message, loss.reason)
}
