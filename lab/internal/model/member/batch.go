package member

import (
	"errors"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/cacheline"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

var (
	errInjected = errors.New("the scenario's share of failures")
	errPoison   = errors.New("poison")
)

// Batch is what one worker handles at once. The worker is busy from when it takes the
// events until it has published what follows them.
type Batch struct {
	Messages []schedule.Message

	member *Member
	tasks  []*task
	gates  []*partitionGate
	step   step
	repeat bool           // its last event has been handled before
	timer  timeline.Timer // ends the step
	since  time.Duration  // when the step began
	err    error          // while it pauses
}

// step is what a busy worker is doing.
type step uint8

const (
	free       step = iota
	acquiring       // its resource
	calling         // waiting for a driver to call the handler
	handling        // in a service time or a handler
	pausing         // so that a failure that takes no time cannot spin the clock
	backingOff      // before it tries again in place
	publishing
)

func (m *Member) newBatch() *Batch {
	b := &Batch{member: m, tasks: cacheline.Make[*task](0), Messages: cacheline.Make[schedule.Message](0)}
	b.timer = m.timer(timeline.Completion, b.endStep)
	return b
}

func (b *Batch) enter(step step) { b.step, b.since = step, b.member.Line.At }

// wait ends the step after some working time.
func (b *Batch) wait(d time.Duration) {
	m := b.member
	m.Line.Set(&b.timer, max(m.Line.At, m.stalledUntil)+d)
}

// Release lets a worker go on that waits for its resource, or for what follows its events to be published.
func (b *Batch) Release() { b.member.Line.Set(&b.timer, b.member.Line.At) }

func (b *Batch) endStep() {
	switch b.step {
	case acquiring:
		b.serve()
	case handling:
		b.finish(nil)
	case pausing:
		b.conclude(b.err)
	case backingOff:
		b.start()
	case publishing:
		b.member.Books.Publishing(-1)
		b.free()
	}
}

// start makes one attempt at the batch.
func (b *Batch) start() {
	b.Messages = b.Messages[:0]
	for _, t := range b.tasks {
		t.attempt()
		b.Messages = append(b.Messages, t.lease.Message)
	}
	if b.enter(acquiring); b.member.Resource == nil || b.member.Resource.Acquire(b) {
		b.serve()
	}
}

func (b *Batch) serve() {
	m := b.member
	if m.Resource != nil {
		m.Books.WaitedForSlot(m.Line.At - b.since)
	}
	if m.Calls != nil {
		b.enter(calling)
		m.Calls.ready.PushBack(b)
		return
	}
	b.begin()
	if service := m.pool.Service.Draw(b.Messages, m.Random.service); service > 0 || m.paused {
		b.wait(service)
	} else {
		b.finish(nil)
	}
}

func (b *Batch) begin() {
	b.enter(handling)
	for _, t := range b.tasks {
		b.member.Books.Began(&t.lease, t.first)
		b.repeat, t.first = !t.first, false
	}
}

// finish ends a handling.
func (b *Batch) finish(err error) {
	m := b.member
	if err == nil && m.pool.Fail > 0 && m.Random.failure.Float64() < m.pool.Fail {
		err = errInjected
	}
	if err == nil && b.poisoned() {
		err = errPoison
	}
	took := m.Line.At - b.since
	m.Books.Handled(took, len(b.tasks))
	if m.Resource != nil {
		b.releaseResource()
	}
	if err != nil && took < shortestFailure {
		if pause := spinPause(m.Books.Deliveries(b.Messages[0])); pause > 0 {
			b.enter(pausing)
			b.err = err
			b.wait(pause)
			return
		}
	}
	b.conclude(err)
}

func (b *Batch) releaseResource() {
	m := b.member
	if b.step == handling {
		m.Books.HeldSlot(m.Line.At - b.since)
	}
	m.Resource.Release(b)
}

// An event that fails in less than shortestFailure, and comes straight back, would
// stop the clock. After freeDeliveries it takes a millisecond, doubling up to a second.
const (
	shortestFailure = 100 * time.Microsecond
	freeDeliveries  = 10
)

func spinPause(deliveries int64) time.Duration {
	if deliveries <= freeDeliveries {
		return 0
	}
	return min(time.Millisecond<<min(deliveries-freeDeliveries-1, 10), time.Second)
}

// conclude gives the tasks their result. The worker stays with those that are
// tried again in place, or until the events that follow the batch are published.
func (b *Batch) conclude(err error) {
	var backoff time.Duration
	m, again := b.member, b.tasks[:0]
	b.Messages = b.Messages[:0]
	for _, t := range b.tasks {
		if err == nil && m.Output != nil && t.crashes == m.crashes {
			b.Messages = append(b.Messages, t.lease.Message)
		}
		if wait, inPlace := t.attempted(err); inPlace {
			again, backoff = append(again, t), max(backoff, wait)
		}
	}
	switch b.tasks = again; {
	case len(again) > 0:
		b.enter(backingOff)
		b.wait(m.jittered(backoff))
	case len(b.Messages) > 0:
		b.enter(publishing)
		m.Books.Publishing(+1)
		m.Output(b.Messages, b)
	default:
		b.free()
	}
}

// abandon ends a batch of a member that has crashed.
func (b *Batch) abandon() {
	if b.member.Line.Cancel(&b.timer); b.member.Resource != nil && b.step <= handling {
		b.releaseResource()
	}
	if b.step == backingOff {
		b.tasks = b.tasks[:0] // their attempt is over
	}
	b.conclude(nil)
}

// free frees the worker.
func (b *Batch) free() {
	p := &b.member.pool
	if len(b.gates) > 0 {
		p.partitions.release(b)
	}
	b.step, p.freedAt = free, b.member.Line.At
	p.batches.put(b)
	p.busy--
}
