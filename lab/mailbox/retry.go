package mailbox

import (
	"cmp"
	"container/heap"
	"errors"
	"math/rand/v2"
	"time"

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
	backingOff retryHeap[T]
	ready      []*pendingRetry[T]
	requeued   uint64
}

type pendingRetry[T any] struct {
	task[T]
	due    time.Duration
	serial uint64 // keeps those that are due together in order
}

func (r *retries[T]) count() int {
	if r == nil {
		return 0
	}
	return len(r.ready) + len(r.backingOff)
}

func (r *retries[T]) readyCount() int {
	if r == nil {
		return 0
	}
	return len(r.ready)
}

// requeue sets a failed task aside until its backoff is over. The lock is held.
func (m *Mailbox[T]) requeue(t *task[T]) {
	if m.retries == nil {
		m.retries = new(retries[T])
	}
	t.attempts++
	m.retries.requeued++
	heap.Push(&m.retries.backingOff, &pendingRetry[T]{*t, time.Since(m.epoch) + m.backoff(t.attempts), m.retries.requeued})
	m.releaseRetries()
}

// handBack makes tasks the next to be taken. The lock is held.
func (m *Mailbox[T]) handBack(tasks []task[T]) {
	if m.retries == nil {
		m.retries = new(retries[T])
	}
	first := make([]*pendingRetry[T], len(tasks))
	for i := range tasks {
		first[i] = &pendingRetry[T]{task: tasks[i]}
	}
	m.retries.ready = append(first, m.retries.ready...)
}

// releaseRetries makes ready those that are due, and sets the alarm for the next.
func (m *Mailbox[T]) releaseRetries() {
	for r, now := m.retries, time.Since(m.epoch); r != nil && len(r.backingOff) > 0; {
		if due := r.backingOff[0].due; due > now {
			m.wakeAt(due)
			return
		}
		r.ready = append(r.ready, heap.Pop(&r.backingOff).(*pendingRetry[T]))
	}
}

func (m *Mailbox[T]) nextRetry() task[T] {
	r := m.retries
	next := r.ready[0].task
	if r.ready = popFront(r.ready); r.count() == 0 {
		m.retries = nil
	}
	return next
}

type retryHeap[T any] []*pendingRetry[T]

func (h retryHeap[T]) Len() int      { return len(h) }
func (h retryHeap[T]) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *retryHeap[T]) Push(x any)   { *h = append(*h, x.(*pendingRetry[T])) }

func (h retryHeap[T]) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].due, h[j].due), cmp.Compare(h[i].serial, h[j].serial)) < 0
}

func (h *retryHeap[T]) Pop() any {
	last := len(*h) - 1
	popped := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return popped
}
