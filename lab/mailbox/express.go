package mailbox

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// express is a short cut past the queue for messages about which it would decide
// nothing: one worker, no controller, and a class that simply passes. The worker
// takes a whole run of them for one holding of the lock, which is what lets a
// mailbox keep up with a channel.
//
// A message goes this way only while the queue is empty, and the worker comes
// here first, so the two together are still one line. When there is something to
// decide after all, recallExpress moves everything to the queue.
type express[T any] struct {
	first, last *run[T]
	current     *run[T] // the worker's
	closed      bool
	runLength   int    // a whole number of batches
	classes     uint64 // a bit for each of the first 64 that it suits; never changed
}

// run is a stretch of messages in order of arrival.
type run[T any] struct {
	messages []Message[T]
	contexts []context.Context // of their Puts
	next     *run[T]
	sizes    int64
	class    int  // of the first message
	mixed    bool // there are others
	counted  int  // messages[:counted] are in the mailbox's counts; guarded by the lock

	// messages[counted:handled] have completed, and are not counted yet. The worker
	// has the batch that follows, and learns of a recall when it cannot move this on.
	handled atomic.Int64
}

const recalled = -1

func (e *express[T]) init(c *Config[T]) {
	if c.Workers > 1 || c.BatchWait > 0 || c.Controller != nil || c.Rule != nil || len(c.Budgets) > 0 ||
		c.Bound != (Bound{}) || c.CommandsFirst || c.Requeue {
		return
	}
	e.runLength = c.BatchSize * max(1, 256/c.BatchSize)
	for i, class := range c.Classes {
		keyed := class.Kind == State || class.Keyed
		if class.Use == Pass && class.Limit == 0 && class.TTL == 0 && (!keyed || c.BatchSize == 1) {
			e.classes |= 1 << i
		}
	}
}

func (e *express[T]) suits(class int) bool { return e.classes>>class&1 == 1 }

// putExpress reports whether the message could take the short cut.
func (m *Mailbox[T]) putExpress(ctx context.Context, class int, message *Message[T]) bool {
	if message.At.IsZero() {
		message.At = time.Now()
	}
	m.mu.Lock()
	e := &m.express
	if m.closed || e.closed || m.queue.Len() > 0 || len(m.deadLetters.line) > 0 {
		m.mu.Unlock()
		return false
	}
	if e.last == nil || len(e.last.messages) == e.runLength {
		m.addRun(class)
	}
	r := e.last
	r.messages, r.contexts = append(r.messages, *message), append(r.contexts, ctx)
	r.sizes += int64(message.Size)
	r.mixed = r.mixed || class != r.class
	m.counts[class].Offered++
	m.counts[class].Waiting++
	if len(m.workers) == 0 {
		m.startWorker()
	}
	m.mu.Unlock()
	return true
}

func (m *Mailbox[T]) addRun(class int) {
	e, r := &m.express, m.spares.runs.get()
	r.class = class
	if e.last == nil {
		e.first = r
	} else {
		// There is a backlog, so it will fill.
		r.messages, r.contexts = slices.Grow(r.messages, e.runLength), slices.Grow(r.contexts, e.runLength)
		e.last.next = r
	}
	e.last = r
}

// takeRun gives the worker the first run. The lock is held.
func (m *Mailbox[T]) takeRun() *run[T] {
	e := &m.express
	r := e.first
	if e.current, e.first = r, r.next; e.first != nil {
		return r
	}
	e.last = nil
	// A last batch that is not full stays behind, where later messages can join it.
	if whole := len(r.messages) - len(r.messages)%m.config.BatchSize; whole > 0 && whole < len(r.messages) {
		m.addRun(r.class)
		rest := e.last
		rest.messages, rest.contexts = append(rest.messages, r.messages[whole:]...), append(rest.contexts, r.contexts[whole:]...)
		rest.mixed = r.mixed
		for i := range rest.messages {
			rest.sizes += int64(rest.messages[i].Size)
		}
		r.sizes -= rest.sizes
		r.messages, r.contexts = slices.Delete(r.messages, whole, len(r.messages)), slices.Delete(r.contexts, whole, len(r.contexts))
	}
	return r
}

// serveRun handles a worker's run, and returns with the lock held.
func (m *Mailbox[T]) serveRun(w *worker[T]) {
	r := w.run
	if m.deliverRun(w, r) {
		m.unfinished()
		m.express.current = nil
	} else {
		m.recallExpress()
		m.finish(w, 0)
	}
	clear(r.messages)
	clear(r.contexts)
	*r, w.run = run[T]{messages: r.messages[:0], contexts: r.contexts[:0]}, nil
	m.spares.runs.put(r)
}

// deliverRun reports whether it got to the end. If not, the outcome of the last
// batch has yet to be acted on. It returns with the lock held.
func (m *Mailbox[T]) deliverRun(w *worker[T], r *run[T]) bool {
	for from, to := 0, 0; from < len(r.messages); from = to {
		to = min(from+m.config.BatchSize, len(r.messages))
		m.deliver(w, r.messages[from:to:to], r.contexts[from:to])
		if len(w.failures) == 0 && r.handled.CompareAndSwap(int64(from), int64(to)) {
			continue
		}
		m.mu.Lock()
		if r.handled.Load() == recalled || slices.ContainsFunc(w.failures, func(f failure) bool { return f.outcome != failed }) {
			return false
		}
		m.countRun(r, from, completed)
		m.countRun(r, to, failed)
		r.handled.Store(int64(to))
		m.mu.Unlock()
	}
	m.mu.Lock()
	return true
}

// closeExpress sends every message through the queue from now on. The lock is held.
func (m *Mailbox[T]) closeExpress() {
	m.express.closed = true
	m.recallExpress()
}

// recallExpress moves every message to the front of the queue, and turns the batch
// that is being handled into its worker's tasks. The lock is held.
func (m *Mailbox[T]) recallExpress() {
	e := &m.express
	first, handling := cmp.Or(e.current, e.first), 0
	if first == nil {
		return
	}
	if r := e.current; r != nil {
		m.countRun(r, int(r.handled.Swap(recalled)), completed)
		r.next, handling = e.first, min(m.config.BatchSize, len(r.messages)-r.counted)
	}
	m.queue.Prepend(func(yield func(*item[T]) bool) {
		var it item[T]
		for r := first; r != nil; r = r.next {
			for i := r.counted; i < len(r.messages); i++ {
				message := &r.messages[i]
				m.pack(r.contexts[i], &it, m.classNamed(message.Class), m.sinceEpoch(message.At), message, nil)
				m.counts[it.Class].Waiting--
				if !yield(&it) {
					return
				}
			}
		}
	})
	e.first, e.last, e.current = nil, nil, nil
	if handling > 0 {
		m.takeQueued(m.workers[0], handling)
	}
}

// countRun gives one outcome to a run's uncounted messages before end. The lock is held.
func (m *Mailbox[T]) countRun(r *run[T], end int, outcome outcome) {
	for r.counted < end {
		alike := end - r.counted
		if r.mixed {
			alike = 1
		}
		counts := &m.counts[m.classNamed(r.messages[r.counted].Class)]
		counts.Waiting -= int64(alike)
		counts.end(outcome, alike)
		r.counted += alike
	}
}

// unfinished brings the counts up to date with the worker, and returns what it
// has yet to finish of its run. The lock is held.
func (m *Mailbox[T]) unfinished() []Message[T] {
	r := m.express.current
	if r == nil {
		return nil
	}
	m.countRun(r, int(r.handled.Load()), completed)
	return r.messages[r.counted:]
}

// bytes estimates the memory of the runs. The lock is held.
func (e *express[T]) bytes() (total int64) {
	const envelope = 128
	add := func(r *run[T]) { total += r.sizes + envelope*int64(len(r.messages)) }
	if e.current != nil {
		add(e.current)
	}
	for r := e.first; r != nil; r = r.next {
		add(r)
	}
	return total
}
