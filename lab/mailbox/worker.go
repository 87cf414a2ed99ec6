package mailbox

import (
	"context"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/storectx"
)

// worker is the state of one goroutine that calls the handler. The goroutine
// starts when there is something to handle, and ends when there is not.
type worker[T any] struct {
	place int       // in Mailbox.workers; guarded by the lock
	tasks []task[T] // in flight; changed only under the lock
	run   *run[T]   // in place of tasks

	batch    []Message[T]
	contexts []context.Context
	failures []failure // by message; empty if the last batch was completed
	joined   joinedContext
	stored   storectx.Commands // only if some of the batch is
	outage   error             // the store's, while the worker waits it out; changed only under the lock
}

// task is a message from when it leaves the queue until it ends.
type task[T any] struct {
	ticket   ticket[T]
	attempts int // that have failed, if it is requeued
}

// startWorker reports whether there was both room and work for one. The lock is held.
//
// A stored failure takes a worker's place until the store has first answered for it. So a
// lone worker keeps its order with any keys, and failures cannot pile up faster than they are written.
func (m *Mailbox[T]) startWorker() bool {
	if len(m.workers)+m.unwritten >= m.config.Workers || !m.workReady() {
		return false
	}
	w := m.spares.workers.get()
	if !m.take(w) {
		m.spares.workers.put(w)
		return false
	}
	w.place, m.workers = len(m.workers), append(m.workers, w)
	m.start(func() { m.work(w) })
	return true
}

// work returns with the lock held. A worker that is interrupted stays listed, with
// its tasks, for Shutdown to find.
func (m *Mailbox[T]) work(w *worker[T]) {
	for {
		if w.run != nil {
			m.serveRun(w)
		} else {
			m.serve(w)
		}
		if len(w.tasks) > 0 {
			return
		}
		if len(m.workers)+m.unwritten > m.config.Workers || !m.workReady() || !m.take(w) {
			m.retire(w)
			m.dispatch()
			return
		}
		m.dispatch()
		m.unlock()
	}
}

func (m *Mailbox[T]) retire(w *worker[T]) {
	last := len(m.workers) - 1
	m.workers[w.place], m.workers[last].place = m.workers[last], w.place
	m.workers = slices.Delete(m.workers, last, last+1)
	w.joined = joinedContext{}
	m.spares.workers.put(w)
}

// workReady reports whether a free worker should try to take a batch now.
func (m *Mailbox[T]) workReady() bool {
	available := m.queue.Len() + len(m.retries.ready)
	switch {
	case m.stopped.Load():
		return false
	case m.config.BatchWait == 0 || m.closed || m.queue.AtLimit():
		return available > 0 || m.express.first != nil
	case m.gate.Open(time.Since(m.epoch), available):
		return true
	}
	if due, filling := m.gate.Due(); filling {
		m.wakeAt(due)
	}
	return false
}

// take gives a worker a batch, retries first, and reports whether there was any.
func (m *Mailbox[T]) take(w *worker[T]) bool {
	if m.express.first != nil {
		w.run = m.takeRun()
		return true
	}
	for len(w.tasks) < m.config.BatchSize && len(m.retries.ready) > 0 {
		w.tasks = append(w.tasks, m.nextRetry())
	}
	m.takeQueued(w, m.config.BatchSize)
	if len(w.tasks) == 0 {
		return false
	}
	if m.writer != nil && len(w.tasks) > 1 {
		m.cutAtRepeatedID(w)
	}
	m.gate.Taken()
	return true
}

// cutAtRepeatedID leaves the rest of a batch for the next, if a stored message has the
// ID of an earlier one. A batch has one context, and durable.DB.Once could not tell
// which of the two was meant.
func (m *Mailbox[T]) cutAtRepeatedID(w *worker[T]) {
	seen := make(map[string]bool, len(w.tasks))
	for i := range w.tasks {
		p := &w.tasks[i].ticket.Item().Value
		if p.commit != nil && seen[p.id] {
			m.closeExpress() // which would pass them
			m.retries.ready = slices.Concat(w.tasks[i:], m.retries.ready)
			w.tasks = slices.Delete(w.tasks, i, len(w.tasks))
			return
		}
		seen[p.id] = seen[p.id] || p.commit != nil
	}
}

func (m *Mailbox[T]) takeQueued(w *worker[T], upTo int) {
	now := m.now()
	for n := len(w.tasks); n < upTo; n++ {
		w.tasks = slices.Grow(w.tasks, 1)
		if !m.queue.Take(now, &w.tasks[:n+1][n].ticket) {
			return
		}
		w.tasks = w.tasks[:n+1]
	}
}

// serve handles a worker's tasks, and returns with the lock held.
func (m *Mailbox[T]) serve(w *worker[T]) {
	n := len(w.tasks)
	w.batch, w.contexts = slices.Grow(w.batch[:0], n)[:n], slices.Grow(w.contexts[:0], n)[:n]
	for i := range w.tasks {
		it := w.tasks[i].ticket.Item()
		m.unpack(it, &w.batch[i])
		w.contexts[i] = it.Value.ctx
		if it.Value.commit != nil {
			w.stored = m.identify(w.stored, it)
		}
	}
	began := m.meter.clock(m.epoch)
	m.deliver(w, w.batch, w.contexts)
	ended := m.meter.clock(m.epoch)
	clear(w.batch)
	clear(w.contexts)
	w.stored = nil
	m.mu.Lock()
	if m.meter != nil {
		m.meter.busy += ended - began
		m.meter.tally.Handled(n, m.config.BatchSize)
	}
	m.finish(w, ended)
}

// finish acts on how a worker's batch ended. The lock is held.
func (m *Mailbox[T]) finish(w *worker[T], ended time.Duration) {
	for i := range w.tasks {
		t, f := &w.tasks[i], failure{outcome: completed}
		if len(w.failures) > 0 {
			f = w.failures[i]
		}
		switch f.outcome {
		case interrupted: // as is the whole batch
			return
		case requeued:
			m.requeue(t)
			continue
		case unclaimed:
			m.keepDeadLetter(&failedMessage[T]{ticket: t.ticket, cause: f.cause}, f.refusal)
		case failed:
			m.fail(&t.ticket, f.cause, f.taken)
		default:
			m.end(&t.ticket, f.outcome)
		}
		if m.meter != nil {
			m.meter.ages.Record(m.meter.controller, ended-t.ticket.Item().Due)
		}
	}
	clear(w.tasks)
	w.tasks = w.tasks[:0]
}

func (m *Mailbox[T]) end(t *ticket[T], outcome outcome) {
	m.counts[t.Item().Class].end(outcome, 1)
	m.queue.Done(t)
}

// eachTicket visits the messages that have left the queue and not ended, saying
// of each whether a worker has it. The lock is held.
func (m *Mailbox[T]) eachTicket(visit func(t *ticket[T], handling bool)) {
	for _, w := range m.workers {
		for i := range w.tasks {
			visit(&w.tasks[i].ticket, true)
		}
	}
	for i := range m.retries.ready {
		visit(&m.retries.ready[i].ticket, false)
	}
	for _, retry := range m.retries.backingOff {
		visit(&retry.Value.ticket, false)
	}
	for _, letter := range m.deadLetters.line {
		visit(&letter.ticket, false)
	}
	if m.writer != nil {
		for _, record := range m.writer.failures.all() {
			visit(&record.ticket, false)
		}
	}
}
