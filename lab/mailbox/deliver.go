package mailbox

import (
	"context"
	"time"
)

// outcome is how a worker's turn with a message ended.
type outcome uint8

const (
	completed   outcome = iota
	failed              // it has no attempts left
	unclaimed           // it has none left, and DeadLetter would not take it
	requeued            // it waits for its next attempt
	interrupted         // by Shutdown
)

type failure struct {
	outcome outcome
	cause   error // the handler's
	refusal error // DeadLetter's
	taken   bool  // by OnFail or DeadLetter
}

// deliver calls the handler, again and again if retries are in place. Unless that
// succeeds, it leaves what became of each message in w.failures.
func (m *Mailbox[T]) deliver(w *worker[T], batch []Message[T], puts []context.Context) {
	w.failures = nil
	var err error
	for attempt := 1; !m.stopped.Load(); attempt++ {
		if err = m.handle(w, batch, puts); err != nil && w.stored != nil {
			err = m.outlastStore(w, err, func() error { return m.handle(w, batch, puts) })
		}
		if err == nil {
			if watch := m.watchAge.Load(); watch != nil {
				reportAges(*watch, batch)
			}
			return
		}
		if m.config.Requeue || !m.mayRetry(attempt, err) {
			break
		}
		m.sleep(m.backoff(attempt))
	}

	stopped := m.stopped.Load()
	w.failures = make([]failure, len(batch))
	for i := range batch {
		switch {
		case stopped:
			w.failures[i].outcome = interrupted
		case m.config.Requeue && m.mayRetry(w.tasks[i].attempts+1, err):
			w.failures[i].outcome = requeued
		default:
			if watch := m.watchAge.Load(); watch != nil {
				reportAges(*watch, batch[i:i+1])
			}
			w.failures[i] = m.giveUp(withValues(m.handlerContext(w.stored), puts[i]), batch[i], err)
		}
	}
}

func (m *Mailbox[T]) handle(w *worker[T], batch []Message[T], puts []context.Context) (err error) {
	defer catch("the handler", &err)
	switch {
	case m.config.Handle == nil:
		return m.config.HandleBatch(context.WithValue(m.handlerContext(w.stored), batchKey{}, puts), batch)
	case w.stored != nil:
		return m.config.Handle(withValues(m.handlerContext(w.stored), puts[0]), batch[0])
	}
	return m.config.Handle(w.joined.of(m.handling, puts[0]), batch[0])
}

// sleep ends early if the mailbox stops.
func (m *Mailbox[T]) sleep(wait time.Duration) {
	select {
	case <-time.After(wait):
	case <-m.handling.Done():
	}
}

// WatchAges has watch told the age of each message from now on, when its handler
// has completed it or failed for the last time. It is called by the workers, so
// it must be quick and safe for concurrent use. Earlier watchers stay.
func (m *Mailbox[T]) WatchAges(watch func(class string, age time.Duration)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := watch
	if earlier := m.watchAge.Load(); earlier != nil {
		all = func(class string, age time.Duration) {
			(*earlier)(class, age)
			watch(class, age)
		}
	}
	m.watchAge.Store(&all)
}

func reportAges[T any](watch func(string, time.Duration), batch []Message[T]) {
	defer logPanic("a watcher of ages")
	now := time.Now()
	for i := range batch {
		watch(batch[i].Class, max(0, now.Sub(batch[i].At)))
	}
}
