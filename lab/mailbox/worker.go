package mailbox

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// worker is the state of one goroutine that calls the handler.
type worker[T any] struct {
	tickets []queue.Ticket[string, parcel[T]] // in flight; changed only under the lock
	batch   []Message[T]
}

func (m *Mailbox[T]) work(w *worker[T]) {
	m.mu.Lock()
	for !m.stopped.Load() {
		if m.express.first != nil {
			m.serveExpress()
		} else if !m.gathering && m.take(w) {
			m.serve(w)
		} else if m.closed && m.queue.Len() == 0 {
			break
		} else {
			m.gatherer.Signal() // it may be waiting for a key that this worker has just freed
			m.await(&m.idle)
		}
	}
	if m.working--; m.working == 0 {
		m.stopHandling()
	}
	m.wakeAll()
	m.unlock()
}

// serve handles what a worker has taken. If it is interrupted, that stays in
// flight for Shutdown to find. The lock is held on entry and on return.
func (m *Mailbox[T]) serve(w *worker[T]) {
	if m.config.BatchWait > 0 {
		m.topUp(w)
	}
	if m.config.Workers > 1 && m.queue.Len() > 0 {
		m.wake() // a freed key or a commit may have made work for several
	}
	m.unlock()
	w.batch = slices.Grow(w.batch[:0], len(w.tickets))[:len(w.tickets)]
	for i := range w.tickets {
		m.unpack(w.tickets[i].Item(), &w.batch[i])
	}
	began := m.meter.clock(m.epoch)
	outcome := m.deliver(w.batch)
	ended := m.meter.clock(m.epoch)
	clear(w.batch)
	m.mu.Lock()
	if outcome != interrupted {
		m.finish(w, outcome, began, ended)
	}
}

// take adds to a worker's batch what it can, and reports whether it holds anything.
func (m *Mailbox[T]) take(w *worker[T]) bool {
	if m.queue.Len() > 0 {
		now := m.now()
		for n := len(w.tickets); n < m.config.BatchSize; n++ {
			if n == cap(w.tickets) {
				w.tickets = slices.Grow(w.tickets, 1)
			}
			if !m.queue.Take(now, &w.tickets[:n+1][n]) {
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
	defer m.gate.Taken()
	ready := func() bool { return m.gate.Open(time.Since(m.epoch), len(w.tickets)) || m.closed }
	if ready() {
		return
	}
	due, _ := m.gate.Due()
	timer := time.AfterFunc(due-time.Since(m.epoch), func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.gatherer.Signal()
	})
	defer timer.Stop()
	for m.gathering = true; !ready(); m.take(w) {
		m.await(&m.gatherer)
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

// finish ends a worker's batch. The lock is held.
func (m *Mailbox[T]) finish(w *worker[T], outcome outcome, began, ended time.Duration) {
	if m.meter != nil {
		m.meter.worked(ended-began, len(w.tickets), m.config.BatchSize)
	}
	for i := range w.tickets {
		item := w.tickets[i].Item()
		m.counts[item.Class].end(outcome, 1)
		if m.meter != nil {
			m.meter.handled(ended - item.Due)
		}
		m.queue.Done(&w.tickets[i])
		if item.Value.commit != nil {
			m.writer.Signal()
		}
		item.Value = parcel[T]{}
	}
	w.tickets = w.tickets[:0]
}

// inFlight visits what the workers hold. The lock is held.
func (m *Mailbox[T]) inFlight(visit func(*queue.Item[string, parcel[T]])) {
	for w := range m.workers {
		for i := range m.workers[w].tickets {
			visit(m.workers[w].tickets[i].Item())
		}
	}
}
