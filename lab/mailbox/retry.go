package mailbox

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/minheap"
	"github.com/pressurelab/pressurelab/lab/internal/rules/retry"
)

// Permanent marks a handler's error as one that no retry can cure, so that its
// message fails at once. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

func isPermanent(err error) bool {
	_, permanent := errors.AsType[permanentError](err)
	return permanent
}

func (m *Mailbox[T]) retryPolicy() retry.Policy {
	c := &m.config
	return retry.Policy{Attempts: c.Attempts, Backoff: c.Backoff, Doubling: !c.Requeue, Max: c.MaxBackoff, Jitter: c.Jitter}
}

func (m *Mailbox[T]) mayRetry(attempts int, err error) bool {
	return !isPermanent(err) && m.retryPolicy().Allows(attempts)
}

func (m *Mailbox[T]) backoff(attempt int) time.Duration {
	policy := m.retryPolicy()
	return policy.Jittered(policy.Wait(attempt), rand.Float64())
}

// retries holds the requeued messages. Each keeps its ticket, and so its key and its room.
type retries[T any] struct {
	backingOff minheap.Heap[time.Duration, *task[T]]
	ready      []task[T]
	requeued   uint64 // keeps those that are due together in order
}

func (r *retries[T]) count() int { return len(r.ready) + len(r.backingOff) }

// requeue sets a failed task aside until its backoff is over. The lock is held.
func (m *Mailbox[T]) requeue(t *task[T]) {
	t.attempts++
	m.retries.requeued++
	m.retries.backingOff.Set(minheap.Item[time.Duration, *task[T]]{Key: time.Since(m.epoch) + m.backoff(t.attempts), Tie: m.retries.requeued, Value: new(*t)})
	m.releaseRetries()
}

// releaseRetries makes ready those that are due, and sets the alarm for the next.
func (m *Mailbox[T]) releaseRetries() {
	for r, now := &m.retries, time.Since(m.epoch); len(r.backingOff) > 0; {
		if due := r.backingOff[0].Key; due > now {
			m.wakeAt(due)
			return
		}
		r.ready = append(r.ready, *r.backingOff.Pop())
	}
}

func (m *Mailbox[T]) nextRetry() task[T] {
	r := &m.retries
	next := r.ready[0]
	if r.ready = popFront(r.ready); r.count() == 0 {
		*r = retries[T]{} // an idle mailbox keeps no heap
	}
	return next
}
