package member

import (
	"errors"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/cacheline"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

var (
	errInjected = errors.New("the scenario's share of failures")
	errPoison   = errors.New("poison")
	errRefused  = errors.New("refused by its resource")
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
	err    error          // while it pauses, or is slowed after a handler's call

	errs     []error       // by task, if they failed one by one
	slowdown float64       // that its resource has given it
	backoff  time.Duration // of the tasks that it keeps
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
	throttled // by its subscriber's rate limit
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
	case throttled:
		b.acquire()
	case acquiring:
		b.serve()
	case handling:
		b.finish(b.err)
	case pausing:
		b.conclude(b.err)
	case backingOff:
		b.start()
	case publishing:
		b.member.Books.Publishing(-1)
		b.carryOn()
	}
}

// start makes one attempt at the batch.
func (b *Batch) start() {
	b.Messages = b.Messages[:0]
	for _, t := range b.tasks {
		t.attempt()
		b.Messages = append(b.Messages, t.lease.Message)
	}
	if m := b.member; m.RateLimit == nil || m.RateLimit.Acquire(b) == Granted {
		b.acquire()
	} else {
		b.enter(throttled)
	}
}

func (b *Batch) acquire() {
	m, grant := b.member, Granted
	if b.enter(acquiring); m.Resource != nil {
		grant = m.Resource.Acquire(b)
	}
	switch grant {
	case Granted:
		b.serve()
	case Refused:
		b.begin()
		m.Books.CallRefused()
		b.end(errRefused, 0, 0)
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
	if service := b.slowed(m.pool.Service.Draw(b.Messages, m.Random.service)); service > 0 || m.paused {
		b.wait(service)
	} else {
		b.finish(nil)
	}
}

// slowed returns how long work takes at the pace that the batch's resource has set.
func (b *Batch) slowed(work time.Duration) time.Duration {
	if b.member.Resource == nil || b.slowdown == 1 {
		return work
	}
	return time.Duration(min(float64(work)*b.slowdown, float64(longestHandling)))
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
	failed := 0
	switch {
	case err != nil:
	case m.pool.partial:
		for i := range b.Messages {
			b.errs = append(b.errs, m.failure(b.Messages[i:i+1]))
		}
		failed = slices.IndexFunc(b.errs, func(err error) bool { return err != nil })
	default:
		err = m.failure(b.Messages)
	}
	took := m.Line.At - b.since
	m.Books.Handled(took, len(b.tasks))
	if m.Resource != nil {
		b.releaseResource()
	}
	b.end(err, failed, took)
}

// failure returns the error, if any, that the scenario has for events that share their fate.
func (m *Member) failure(events []schedule.Message) error {
	if m.pool.Fail > 0 && m.Random.failure.Float64() < m.pool.Fail {
		return errInjected
	}
	for i := 0; len(m.declared.Faults) > 0 && i < len(events); i++ {
		if m.Books.Poisoned(events[i], m.Ordinal) {
			return errPoison
		}
	}
	return nil
}

// end concludes an attempt, after a pause if the event at an index has failed too quickly too often.
func (b *Batch) end(err error, failed int, took time.Duration) {
	p := &b.member.pool
	if took >= shortestFailure || err == nil && (len(b.errs) == 0 || failed < 0) {
		p.spins = 0
		b.conclude(err)
		return
	}
	deliveries := b.member.Books.Deliveries(b.Messages[failed])
	if deliveries == 0 { // a repeat of an event that has ended, which the books no longer follow
		p.spins++
		deliveries = p.spins
	}
	if deliveries <= freeDeliveries {
		b.conclude(err)
		return
	}
	b.enter(pausing)
	b.err = err
	b.wait(min(time.Millisecond<<min(deliveries-freeDeliveries-1, 10), time.Second))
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

// conclude gives the tasks their result. The worker stays with those that are
// tried again in place, or until the events that follow the batch are published.
func (b *Batch) conclude(err error) {
	m, again := b.member, b.tasks[:0]
	b.Messages, b.backoff, b.err = b.Messages[:0], 0, nil
	for i, t := range b.tasks {
		if len(b.errs) > 0 {
			err = b.errs[i]
		}
		if err == nil && m.Output != nil && t.crashes == m.crashes && t.lease.Kind != lease.Spent { // whose replay has no effect
			b.Messages = append(b.Messages, t.lease.Message)
		}
		if wait, inPlace := t.attempted(err); inPlace {
			again, b.backoff = append(again, t), max(b.backoff, wait)
		}
	}
	if b.tasks, b.errs = again, b.errs[:0]; len(b.Messages) == 0 {
		b.carryOn()
		return
	}
	b.enter(publishing)
	m.Books.Publishing(+1)
	m.Output(b.Messages, b)
}

// carryOn frees the worker, unless it has tasks to try again.
func (b *Batch) carryOn() {
	if len(b.tasks) == 0 {
		b.free()
		return
	}
	b.enter(backingOff)
	b.wait(b.member.jittered(b.backoff))
}

// abandon ends a batch of a member that has crashed.
func (b *Batch) abandon() {
	if b.member.Line.Cancel(&b.timer); b.member.Resource != nil && b.step <= handling {
		b.releaseResource()
	}
	if b.step == publishing {
		b.member.Books.Publishing(-1)
	} else if b.step == backingOff {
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
