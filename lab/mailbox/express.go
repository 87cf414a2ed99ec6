package mailbox

import (
	"sync"
	"sync/atomic"
	"time"
)

// express is a short cut past the queue for messages about which it would decide
// nothing: one worker, no controller, and a class that simply passes. The worker
// takes a whole run of them for one holding of the lock, which is what lets a
// mailbox keep up with a channel.
//
// A message goes this way only while the queue is empty, and the worker comes
// here first, so the two together are still one line.
type express[T any] struct {
	open        []bool // by class
	runLength   int    // a whole number of batches
	first, last *run[T]
	current     *run[T] // the worker's
	spare       sync.Pool
}

// run is a stretch of messages in order of arrival.
type run[T any] struct {
	messages []Message[T]
	next     *run[T]
	sizes    int64
	class    int          // of the first message
	mixed    bool         // there are others
	counted  int          // messages[:counted] are in the mailbox's counts; guarded by the lock
	handled  atomic.Int64 // messages[counted:handled] have completed, and are not counted yet
}

func (e *express[T]) init(c *Config[T]) {
	e.runLength = c.BatchSize * max(1, 256/c.BatchSize)
	simple := c.Workers == 1 && c.BatchWait == 0 && c.Controller == nil && c.Rule == nil && len(c.Budgets) == 0
	for _, class := range c.Classes {
		passes := class.Use == Pass && class.Limit == 0 && class.TTL == 0
		e.open = append(e.open, simple && passes && (class.Kind != State || c.BatchSize == 1))
	}
}

// putExpress reports whether the message could take the short cut.
func (m *Mailbox[T]) putExpress(class int, message *Message[T]) bool {
	if message.At.IsZero() {
		message.At = time.Now()
	}
	m.mu.Lock()
	if m.closed || m.queue.Len() > 0 {
		m.mu.Unlock()
		return false
	}
	e := &m.express
	if e.last == nil || len(e.last.messages) == e.runLength {
		e.addRun(class)
		m.idle.Signal()
	}
	r := e.last
	r.messages = append(r.messages, *message)
	r.sizes += int64(message.Size)
	r.mixed = r.mixed || class != r.class
	m.counts[class].Offered++
	m.counts[class].Waiting++
	m.mu.Unlock()
	return true
}

func (e *express[T]) addRun(class int) {
	r, _ := e.spare.Get().(*run[T])
	if r == nil {
		r = new(run[T])
		if e.last != nil {
			r.messages = make([]Message[T], 0, e.runLength) // there is a backlog, so it will fill
		}
	}
	r.class = class
	if e.last == nil {
		e.first = r
	} else {
		e.last.next = r
	}
	e.last = r
}

// bytes estimates the memory of the runs. The lock is held.
func (e *express[T]) bytes() (total int64) {
	const envelope = 112
	add := func(r *run[T]) { total += r.sizes + envelope*int64(len(r.messages)) }
	if e.current != nil {
		add(e.current)
	}
	for r := e.first; r != nil; r = r.next {
		add(r)
	}
	return total
}

// serveExpress handles the first run. If it is interrupted, the run stays current
// for Shutdown to find. The lock is held on entry and on return.
func (m *Mailbox[T]) serveExpress() {
	e := &m.express
	r := e.first
	if e.current, e.first = r, r.next; e.first == nil {
		e.last = nil
	}
	m.unlock()
	for from := 0; from < len(r.messages) && !m.stopped.Load(); {
		to := min(from+m.config.BatchSize, len(r.messages))
		switch m.deliver(r.messages[from:to:to]) {
		case completed:
			r.handled.Store(int64(to))
		case failed:
			m.mu.Lock()
			m.countRun(r, from, completed)
			m.countRun(r, to, failed)
			r.handled.Store(int64(to))
			m.mu.Unlock()
		}
		from = to
	}
	m.mu.Lock()
	if len(m.unfinished()) > 0 {
		return
	}
	clear(r.messages)
	*r, e.current = run[T]{messages: r.messages[:0]}, nil
	e.spare.Put(r)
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
