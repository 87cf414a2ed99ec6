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

// refusalsAtShutdown in a row end the wait for DeadLetter, so that a sink that is down cannot hang a Shutdown.
const refusalsAtShutdown = 3

// Leftover is what a mailbox had not handled when it shut down.
type Leftover[T any] struct {
	Abandoned []Message[T] // only in memory, so lost unless the caller keeps them; in the order accepted
	Kept      int          // in the store, to be delivered when it is next opened
	SetAside  int          // in the store, by this mailbox or an earlier one, until they are put back
}

// Shutdown rejects new messages and handles those that wait, until there are
// none or ctx ends. Then it ends the handlers' context; a handler that returns
// an error after that has not failed, and its messages are left over.
//
// The error is nil if every message was handled, handed over or set aside, and the
// store is up to date. A store that makes the handler fail is given three seconds.
//
// Past the end of ctx, Shutdown waits at most two seconds for handlers to return
// and for the store to hear what they finished. Only a handler or store that
// ignores its context outlives the call. It may be called again.
//
// A handler or callback may call it too. It then waits only for what the other
// workers can do, and the caller's own message is among those left over.
func (m *Mailbox[T]) Shutdown(ctx context.Context) (Leftover[T], error) {
	inside := m.goroutines.includeCaller()
	m.mu.Lock()
	defer m.unlock()
	if inside {
		m.goroutines.inShutdown++
		m.goroutines.notify()
		defer func() { m.goroutines.inShutdown-- }()
	}
	m.close()
	m.settle(ctx, inside)
	m.stop()
	m.windUp(inside)
	if m.writer != nil && !inside { // or it could not hear that the caller's message is done
		m.writer.stop()
		m.windUp(inside)
		m.writer.claim.Release()
	}

	left := m.leftover()
	switch abandoned, unremoved := len(left.Abandoned), m.queue.Unremoved(); {
	case abandoned+left.Kept > 0:
		return left, fmt.Errorf("mailbox: shut down with %d messages abandoned and %d kept in the store: %w",
			abandoned, left.Kept, cmp.Or(errors.Join(ctx.Err(), m.obstacle()), context.Canceled))
	case !m.settled(inside):
		return left, errors.New("mailbox: shut down, but a call of the store or a callback has not returned")
	case unremoved > 0:
		return left, fmt.Errorf("mailbox: %d finished messages are still in the store, and will be delivered again: %w",
			unremoved, cmp.Or(m.writer.removeErr, context.Canceled))
	}
	return left, nil
}

// obstacle is what, apart from time, kept messages from ending.
func (m *Mailbox[T]) obstacle() error {
	if w := m.writer; w != nil {
		return cmp.Or(w.ousted, m.outage(), m.deadLetters.refusal, w.failures.reason())
	}
	return m.deadLetters.refusal
}

// close turns publishers away, and gives whatever is stuck one more try.
func (m *Mailbox[T]) close() {
	if m.closed {
		return
	}
	m.closed = true
	for _, put := range m.blocked {
		m.counts[put.item.Class].Offered++
		m.shed(&put.item, queue.Reason(Closed))
		put.answer <- ErrClosed
	}
	m.blocked = nil
	if len(m.deadLetters.line) > 0 {
		m.start(func() {
			m.mu.Lock()
			m.offerDeadLetters()
		})
	}
	m.queue.RetryRemovals()
	if m.writer != nil {
		m.retryFailures()
	}
	m.dispatch()
}

// stop ends the handling, and the timers that would keep the mailbox in memory.
func (m *Mailbox[T]) stop() {
	m.stopped.Store(true)
	m.stopHandling()
	m.alarm.clear()
	m.deadLetters.alarm.clear()
	if m.meter != nil && m.meter.timer != nil {
		m.meter.timer.Stop()
	}
	if m.writer != nil {
		m.writer.failures.refused.alarm.clear()
	}
	m.goroutines.notify()
}

// settled reports whether nothing more will happen while Shutdown waits.
func (m *Mailbox[T]) settled(inside bool) bool {
	running := m.goroutines.running
	if inside {
		running -= m.goroutines.inShutdown
	}
	retrying := m.retries.count() > 0 && len(m.workers) < m.config.Workers && !m.stopped.Load()
	offering := len(m.deadLetters.line) > 0 && m.deadLetters.refusals < refusalsAtShutdown && !inside && !m.stopped.Load()
	return running == 0 && !retrying && !offering
}

// settle waits, with the lock released, until the mailbox has settled or ctx ends.
func (m *Mailbox[T]) settle(ctx context.Context, inside bool) {
	for !m.settled(inside) && ctx.Err() == nil {
		if m.goroutines.changed == nil {
			m.goroutines.changed = make(chan struct{})
		}
		changed := m.goroutines.changed
		m.unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		m.mu.Lock()
	}
}

func (m *Mailbox[T]) windUp(inside bool) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	m.settle(ctx, inside)
}

func (m *Mailbox[T]) leftover() (left Leftover[T]) {
	if m.writer != nil {
		left.SetAside = len(m.writer.claims.aside)
	}
	m.recallExpress()
	var tickets []*ticket[T]
	m.eachTicket(func(t *ticket[T], _ bool) { tickets = append(tickets, t) })
	for _, it := range m.queue.InOrder(tickets) {
		switch commit := it.Value.commit; {
		case commit != nil && commit.answer == nil:
			left.Kept++
		case commit != nil:
			// The store has not come back, and the caller of Put must not hang with it.
			commit.answer <- fmt.Errorf("%w: it had not answered at shutdown", ErrUncertain)
			commit.answer = make(chan error, 1)
		default:
			left.Abandoned = append(left.Abandoned, m.message(it))
		}
	}
	return left
}
