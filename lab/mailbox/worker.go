package mailbox

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/queue"
)

// worker is the state of one goroutine that calls the handler.
type worker[T any] struct {
	tickets []queue.Ticket[string, parcel[T]] // in hand; changed only under the lock
	batch   []Message[T]
}

func (m *Mailbox[T]) work(w *worker[T]) {
	m.mu.Lock()
	for m.gather(w) {
		m.unlock()
		began := m.meter.clock(m.epoch)
		err := m.deliver(w)
		interrupted := err != nil && m.handling.Err() != nil
		if err != nil && !interrupted {
			for i := range w.tickets {
				m.config.OnFail(m.unpack(w.tickets[i].Item()), err)
			}
		}
		ended := m.meter.clock(m.epoch)
		m.mu.Lock()
		if interrupted {
			break // its messages stay in hand, for Shutdown to find
		}
		m.finish(w, err, began, ended)
	}
	if m.working--; m.working == 0 {
		m.stopHandling()
	}
	m.wakeAll()
	m.unlock()
}

// gather waits for a worker's next batch, and reports false when there will be none.
func (m *Mailbox[T]) gather(w *worker[T]) bool {
	for !m.stopped {
		if !m.gathering && m.take(w) {
			if m.config.BatchWait > 0 && len(w.tickets) < m.config.BatchSize {
				m.topUp(w)
			}
			if m.config.Workers > 1 && m.queue.Len() > 0 {
				m.wake() // a freed key or a commit may have made work for several
			}
			return !m.stopped
		}
		if m.closed && m.queue.Len() == 0 {
			break
		}
		if m.gathering {
			m.gatherer.Signal() // it may be waiting for a key that this worker has just freed
		}
		m.await(&m.idle)
	}
	return false
}

// take adds to a worker's hand what it can, and reports whether it holds anything.
func (m *Mailbox[T]) take(w *worker[T]) bool {
	if m.queue.Len() > 0 {
		now := m.now()
		for n := len(w.tickets); n < m.config.BatchSize; n++ {
			if n == cap(w.tickets) {
				w.tickets = slices.Grow(w.tickets, 1)
			}
			if !m.queue.TakeInto(now, &w.tickets[:n+1][n]) {
				break
			}
			w.tickets = w.tickets[:n+1]
		}
	}
	return len(w.tickets) > 0
}

// topUp waits for a batch to fill. The other workers stand back meanwhile, or
// each would end up with a fraction of a batch.
func (m *Mailbox[T]) topUp(w *worker[T]) {
	expired := false
	timer := time.AfterFunc(m.config.BatchWait, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		expired = true
		m.gatherer.Signal()
	})
	defer timer.Stop()
	m.gathering = true
	for len(w.tickets) < m.config.BatchSize && !expired && !m.closed {
		m.await(&m.gatherer)
		m.take(w)
	}
	m.gathering = false
}

func (m *Mailbox[T]) wake() {
	if m.gathering {
		m.gatherer.Signal()
	} else {
		m.idle.Signal()
	}
}

func (m *Mailbox[T]) wakeAll() {
	m.idle.Broadcast()
	m.gatherer.Signal()
	m.writer.Signal()
}

// deliver calls the handler until it succeeds, has no attempts left or is stopped.
func (m *Mailbox[T]) deliver(w *worker[T]) error {
	backoff := m.config.Backoff
	for attempt := 1; ; attempt++ {
		err := m.handle(w)
		if err == nil || attempt == m.config.Attempts || m.handling.Err() != nil {
			return err
		}
		select {
		case <-time.After(backoff):
			backoff = max(backoff, 2*backoff) // saturates
		case <-m.handling.Done():
			return err
		}
	}
}

func (m *Mailbox[T]) handle(w *worker[T]) (err error) {
	defer func() {
		// Unrecovered, one bad stored command would crash every restart too.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the handler panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	if m.config.Handle != nil {
		return m.config.Handle(m.handling, m.unpack(w.tickets[0].Item()))
	}
	w.batch = w.batch[:0]
	for i := range w.tickets {
		w.batch = append(w.batch, m.unpack(w.tickets[i].Item()))
	}
	defer clear(w.batch)
	return m.config.HandleBatch(m.handling, w.batch)
}

// finish empties a worker's hand. The lock is held.
func (m *Mailbox[T]) finish(w *worker[T], err error, began, ended time.Duration) {
	if m.meter != nil {
		m.meter.worked(ended-began, len(w.tickets) == m.config.BatchSize)
	}
	for i := range w.tickets {
		item := w.tickets[i].Item()
		if err == nil {
			m.counts[item.Class].Completed++
		} else {
			m.counts[item.Class].Failed++
		}
		if m.meter != nil {
			m.meter.handled(ended - item.Due)
		}
		m.queue.Finish(&w.tickets[i])
		if item.Value.commit != nil {
			m.writer.Signal()
		}
		item.Value = parcel[T]{}
	}
	w.tickets = w.tickets[:0]
}

// inHand visits what the workers hold. The lock is held.
func (m *Mailbox[T]) inHand(visit func(*queue.Item[string, parcel[T]])) {
	for w := range m.workers {
		for i := range m.workers[w].tickets {
			visit(m.workers[w].tickets[i].Item())
		}
	}
}
