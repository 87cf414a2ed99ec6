package mailbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

var (
	// ErrRejected is wrapped by every error of [Mailbox.Put] that means that the
	// message was not accepted and will never be handled.
	ErrRejected = errors.New("message rejected")

	// ErrOverBudget is the rejection of a tenant that has no budget left.
	ErrOverBudget = fmt.Errorf("%w: its tenant is over budget", ErrRejected)

	// ErrFull is the rejection of a message that the [Bound] has no room for.
	ErrFull = fmt.Errorf("%w: the mailbox is full", ErrRejected)

	// ErrClosed is the rejection of a message put after Shutdown began.
	ErrClosed = fmt.Errorf("%w: the mailbox is shut down", ErrRejected)

	errByPolicy    = fmt.Errorf("%w by its class's policy", ErrRejected)
	errStoreBehind = fmt.Errorf("%w: too many messages are waiting for the store", ErrRejected)
)

// Put offers a message. It waits for the store if its class is Durable,
// and for room if the [Bound] says so, but for nothing else, and no longer than
// ctx. The values of ctx reach the handler; its deadline does not.
//
// There are three answers:
//
//   - nil: it was accepted. A state or hint may still be shed.
//   - An error that wraps [ErrRejected]: it was not, and will never be handled.
//   - An error that wraps [ErrUncertain]: ctx ended, or the store gave up, before
//     the outcome was known. It may be handled, now or after a restart. Put it
//     again under the same ID, and have the handler ignore an ID that it has done.
func (m *Mailbox[T]) Put(ctx context.Context, message Message[T]) (err error) {
	class := m.classNamed(message.Class)
	var commit *commit
	switch {
	case class < 0:
		err = fmt.Errorf("there is no class %q", message.Class)
	case m.express.suits(class) && m.putExpress(ctx, class, &message):
		return nil
	case m.config.Classes[class].Use == Durable:
		if err := ctx.Err(); err != nil {
			return m.refuse(class, &message, Canceled, fmt.Errorf("%w: %w", ErrRejected, err))
		}
		commit, err = m.prepare(&message)
	case message.Size <= 0 && m.maxBytes.Load() > 0:
		message.Size, err = m.measure(message.Value)
	}
	if err != nil {
		return m.refuse(class, &message, Invalid, fmt.Errorf("%w: %w", ErrRejected, err))
	}
	return m.offer(ctx, class, &message, commit)
}

func (m *Mailbox[T]) offer(ctx context.Context, class int, message *Message[T], commit *commit) error {
	var now, due time.Duration
	if m.timed.Load() || message.At.IsZero() {
		now = time.Since(m.epoch)
		due = now
	}
	if !message.At.IsZero() {
		due = m.sinceEpoch(message.At)
	}

	var hash uint32
	coalesces := m.config.Classes[class].Use == Coalesce
	if coalesces {
		hash = queue.HashString(message.Key)
	}

	m.mu.Lock()
	if m.closed {
		m.mu.Unlock()
		return m.refuse(class, message, Closed, ErrClosed)
	}
	if coalesces && len(m.blocked) == 0 {
		if it, added := m.queue.Place(class, message.Key, hash, message.Seq, due, message.Size); it != nil {
			p := &it.Value
			p.value, p.id, p.tenant, p.ctx = message.Value, message.ID, message.Tenant, ctx
			m.offered(class, due, now)
			if added { // a replacement lets nothing else move
				m.dispatch()
			}
			m.unlock()
			return nil
		}
	}
	if len(m.blocked) == 0 {
		m.pack(ctx, m.queue.Draft(), class, due, message, commit)
	}
	if len(m.blocked) > 0 || m.queue.MustWait(now) {
		put := &blockedPut[T]{answer: make(chan error, 1)}
		m.pack(ctx, &put.item, class, due, message, commit)
		return m.awaitRoom(ctx, put)
	}
	committing, err := m.admit(now)
	if !committing {
		m.dispatch()
		m.unlock()
		return err
	}
	answer := make(chan error, 1)
	commit.answer = answer
	m.dispatch()
	m.unlock()
	return awaitStore(ctx, answer)
}

// admit offers the queue its draft. Unless the store is to answer, err is the
// answer. The lock is held.
func (m *Mailbox[T]) admit(now time.Duration) (committing bool, err error) {
	draft := m.queue.Draft()
	if m.tenants != nil {
		var listed bool
		if draft.Tenant, listed = m.tenants[draft.Value.tenant]; !listed {
			draft.Tenant = math.MaxUint16
		}
	}
	m.offered(int(draft.Class), draft.Due, now)
	size := draft.Size
	admission := m.queue.Offer(now)
	if admission == queue.Refused {
		return false, m.rejection(size)
	}
	return admission == queue.Committing, nil
}

func (m *Mailbox[T]) offered(class int, due, now time.Duration) {
	m.latest = max(m.latest, due)
	m.counts[class].Offered++
	m.watch(now)
}

// rejection explains the refusal that the queue has just made.
func (m *Mailbox[T]) rejection(size int32) error {
	switch m.refusal {
	case OverBudget:
		return ErrOverBudget
	case StoreRefused:
		return errStoreBehind
	case Full:
		if limit := m.maxBytes.Load(); limit > 0 && int64(size) > limit {
			return fmt.Errorf("%w: %w: it has %d bytes, and the mailbox's bound is %d", ErrRejected, ErrTooLarge, size, limit)
		}
		return ErrFull
	}
	return errByPolicy
}
