package member

import (
	"errors"
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/cacheline"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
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
	timer  timeline.Timer // ends the step
	since  time.Duration  // when the step began
	err    error          // while it pauses
}

// step is what a busy worker is doing.
type step uint8

const (
	free       step = iota
	acquiring       // a slot of its resource
	calling         // waiting for a driver to call the handler
	handling        // in a service time or a handler
	pausing         // so that a failure that takes no time cannot spin the clock
	backingOff      // before it tries again in place
	publishing
)

// equip is apart from blankBatch so that only a new batch pays for the closure.
func (m *Member) equip(b *Batch) {
	b.tasks, b.Messages = cacheline.Make[*task](0), cacheline.Make[schedule.Message](0)
	b.member, b.timer = m, m.timer(timeline.Completion, func() {
		switch b.step {
		case acquiring:
			m.serve(b)
		case handling:
			m.finish(b, nil)
		case pausing:
			m.conclude(b, b.err)
		case backingOff:
			m.start(b)
		case publishing:
			m.Owner.Published()
			m.release(b)
		}
	})
}

func (b *Batch) enter(step step) { b.step, b.since = step, b.member.Line.At }

// wait ends the step after some working time.
func (m *Member) wait(b *Batch, d time.Duration) {
	m.Line.Set(&b.timer, max(m.Line.At, m.faults.stalledUntil)+d)
}

// start makes one attempt at a batch.
func (m *Member) start(b *Batch) {
	b.Messages = b.Messages[:0]
	for _, t := range b.tasks {
		m.attempt(t)
		b.Messages = append(b.Messages, t.lease.Message)
	}
	if b.enter(acquiring); m.Resource == nil || m.Resource.acquire(b) {
		m.serve(b)
	}
}

func (m *Member) serve(b *Batch) {
	if m.Resource != nil {
		m.Owner.WaitedForSlot(m.Line.At - b.since)
	}
	if m.Calls != nil {
		b.enter(calling)
		m.Calls.ready.PushBack(b)
		return
	}
	m.begin(b)
	if service := m.drawService(b); service > 0 || m.Paused() {
		m.wait(b, service)
	} else {
		m.finish(b, nil)
	}
}

// drawService gives a batch of several classes the time of the slowest.
func (m *Member) drawService(b *Batch) time.Duration {
	service := m.pool.service
	if m.pool.serviceOf != nil {
		service = 0
		for _, event := range b.Messages {
			service = max(service, m.pool.serviceOf[event.Class])
		}
	}
	switch mean := float64(service); {
	case mean == 0:
	case m.declared.ServiceDist == scenario.Exponential:
		return time.Duration(mean * m.serviceRandom.ExpFloat64())
	case m.declared.ServiceDist == scenario.Lognormal:
		return time.Duration(mean * math.Exp(m.serviceRandom.NormFloat64()-0.5))
	}
	return service
}

func (m *Member) begin(b *Batch) {
	b.enter(handling)
	for _, t := range b.tasks {
		m.Owner.Began(&t.lease, t.first)
		t.first = false
	}
}

// finish ends a handling.
func (m *Member) finish(b *Batch, err error) {
	if err == nil && m.pool.fail > 0 && m.failureRandom.Float64() < m.pool.fail {
		err = errInjected
	}
	for i := 0; err == nil && m.faults.poisonous && i < len(b.tasks); i++ {
		if m.Owner.Poisoned(&b.tasks[i].lease) {
			err = errPoison
		}
	}
	took := m.Line.At - b.since
	m.Owner.Handled(took, len(b.tasks))
	m.moved = m.Line.Now
	if m.Resource != nil {
		m.Resource.release(b)
	}
	if err != nil && took < shortestFailure {
		if pause := spinPause(m.Owner.Deliveries(&b.tasks[0].lease)); pause > 0 {
			b.enter(pausing)
			b.err = err
			m.wait(b, pause)
			return
		}
	}
	m.conclude(b, err)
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

// conclude gives a batch's tasks their result. The worker stays with those that are
// tried again in place, or until the events that follow the batch are published.
func (m *Member) conclude(b *Batch, err error) {
	var backoff time.Duration
	again := b.tasks[:0]
	b.Messages = b.Messages[:0]
	for _, t := range b.tasks {
		if err == nil && m.Output != nil && t.crashes == m.faults.crashed {
			b.Messages = append(b.Messages, t.lease.Message)
		}
		if wait, inPlace := m.attempted(t, err); inPlace {
			again, backoff = append(again, t), max(backoff, wait)
		}
	}
	switch b.tasks = again; {
	case len(again) > 0:
		b.enter(backingOff)
		m.wait(b, m.jittered(backoff))
	case len(b.Messages) > 0:
		b.enter(publishing)
		m.Output(b.Messages, b)
	default:
		m.release(b)
	}
}

// Release says that what follows a batch has been published.
func (b *Batch) Release() { b.member.Line.Set(&b.timer, b.member.Line.At) }

// release frees a batch's worker.
func (m *Member) release(b *Batch) {
	if len(b.gates) > 0 {
		m.pool.partitions.release(b)
	}
	b.step, m.pool.freedAt = free, m.Line.At
	m.pool.batches.put(b)
	m.pool.busy--
}
