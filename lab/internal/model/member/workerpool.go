package member

import (
	"errors"
	"math"
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/batch"
	"github.com/pressurelab/pressurelab/lab/internal/rules/retry"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

var errInjected = errors.New("the scenario's share of failures")

// workerPool is a member's workers. They are numbers, not goroutines.
type workerPool struct {
	workers, busy int
	service       time.Duration
	fail          float64
	instant       bool // nothing can keep an event from completing as it arrives
	freedAt       time.Duration

	gate        batch.Gate
	batchDue    timeline.Timer
	retry       retry.Policy
	ackDeadline time.Duration

	batches    pool[Batch]
	tasks      pool[task]
	redo       deque.Deque[*task]
	backingOff int
}

// Batch is what one worker handles at once.
type Batch struct {
	Messages []schedule.Message

	member *Member
	tasks  []*task
	began  time.Duration
	finish timeline.Timer
}

// pool keeps everything it has made, so that a crash or an audit can find it.
type pool[T any] struct{ all, free []*T }

func (p *pool[T]) get() (value *T, fresh bool) {
	if last := len(p.free) - 1; last >= 0 {
		value, p.free = p.free[last], p.free[:last]
		return value, false
	}
	p.all = append(p.all, new(T))
	return p.all[len(p.all)-1], true
}

func (p *pool[T]) put(value *T) { p.free = append(p.free, value) }

func (m *Member) openWorkerPool() {
	p := &m.pool
	p.gate.Size, p.retry.Attempts = 1, 1
	if b := m.declared.Batch; b != nil {
		p.gate = batch.Gate{Size: b.Size, Wait: b.Wait}
	}
	if r := m.declared.Retry; r != nil {
		p.retry, p.ackDeadline = retry.Policy{Attempts: r.Attempts, Backoff: r.Backoff}, r.AckDeadline
	}
	p.batchDue = timeline.Timer{Rank: timeline.Timeout, Ring: m.Owner.Wake}
	m.EnterPhase(0)
}

// EnterPhase takes on a phase's settings.
func (m *Member) EnterPhase(phase int) {
	settings, p := &m.Plan.Phases[phase].Settings.Subscribers[m.declared.Index], &m.pool
	p.workers, p.service, p.fail = settings.Workers, settings.Service, settings.Fail
	p.instant = m.Calls == nil && settings.Service == 0 && settings.Fail == 0 &&
		settings.Batch == nil && len(settings.Policy) == 0 && len(settings.Budgets) == 0
}

// MaxWorkers returns the most workers that any phase gives the member.
func (m *Member) MaxWorkers() (most int) {
	for i := range m.Plan.Phases {
		most = max(most, m.Plan.Phases[i].Settings.Subscribers[m.declared.Index].Workers)
	}
	return most
}

// Workers returns how many workers there are now.
func (m *Member) Workers() int { return m.pool.workers }

// Busy returns how many of them have a batch.
func (m *Member) Busy() int { return m.pool.busy }

// Service returns the declared time of one handling.
func (m *Member) Service() time.Duration { return m.pool.service }

// FreedAt returns when a worker last finished.
func (m *Member) FreedAt() time.Duration { return m.pool.freedAt }

// Ready reports whether a worker would take one more event at once.
func (m *Member) Ready() bool {
	p := &m.pool
	return !m.Paused() && m.available() < (p.workers-p.busy)*p.gate.Size
}

// Instant reports whether an event would enter the mailbox and complete in one
// instant, as most events of most healthy subscribers do. An owner may skip the offer.
func (m *Member) Instant() bool {
	return m.pool.instant && m.pool.busy == 0 && !m.Paused() && m.Waiting() == 0
}

func (m *Member) available() int { return m.queue.Len() + m.pool.redo.Len() }

// Work gives one free worker its next batch, and reports whether it did.
func (m *Member) Work() bool {
	if m.pool.busy >= m.pool.workers || m.Paused() || !m.batchReady() {
		return false
	}
	b := m.fillBatch()
	if b == nil {
		return false
	}
	m.pool.busy++
	m.start(b)
	return true
}

// batchReady holds a free worker back for a while, so that its batch may fill.
func (m *Member) batchReady() bool {
	p := &m.pool
	if p.gate.Wait == 0 {
		return m.available() > 0
	}
	open := p.gate.Open(m.Line.At, m.available())
	if due, filling := p.gate.Due(); open || !filling {
		m.Line.Cancel(&p.batchDue)
	} else if !p.batchDue.Armed() {
		m.Line.Set(&p.batchDue, due)
	}
	return open
}

func (m *Member) fillBatch() *Batch {
	t := m.nextTask()
	if t == nil {
		return nil
	}
	b, fresh := m.pool.batches.get()
	if fresh {
		m.equip(b)
	}
	b.tasks, b.Messages = b.tasks[:0], b.Messages[:0]
	for ; t != nil; t = m.nextTask() {
		m.attempt(t)
		b.tasks, b.Messages = append(b.tasks, t), append(b.Messages, t.lease.Message)
		if len(b.tasks) == m.pool.gate.Size {
			break
		}
	}
	m.pool.gate.Taken()
	return b
}

// equip is apart from fillBatch so that only a new batch pays for the closure.
func (m *Member) equip(b *Batch) {
	b.member, b.finish = m, m.timer(timeline.Completion, func() { m.finish(b, nil) })
}

func (m *Member) start(b *Batch) {
	if m.Calls != nil {
		m.Calls.ready.PushBack(b)
		return
	}
	m.begin(b)
	if service := m.drawService(); service > 0 {
		m.Line.Set(&b.finish, m.Line.At+service)
	} else {
		m.finish(b, nil)
	}
}

func (m *Member) drawService() time.Duration {
	mean := float64(m.pool.service)
	switch {
	case mean == 0:
	case m.declared.ServiceDist == scenario.Exponential:
		return time.Duration(mean * m.serviceRandom.ExpFloat64())
	case m.declared.ServiceDist == scenario.Lognormal:
		return time.Duration(mean * math.Exp(m.serviceRandom.NormFloat64()-0.5))
	}
	return m.pool.service
}

func (m *Member) begin(b *Batch) {
	b.began = m.Line.At
	for _, t := range b.tasks {
		t.begun++
		m.Owner.Began(&t.lease, t.begun)
	}
}

func (m *Member) finish(b *Batch, err error) {
	if err == nil && m.pool.fail > 0 && m.failureRandom.Float64() < m.pool.fail {
		err = errInjected
	}
	m.Owner.Handled(m.Line.At-b.began, len(b.tasks), m.pool.gate.Size)
	m.pool.freedAt, m.moved = m.Line.At, m.Line.Now
	m.free(b, err)
}

// free gives a batch's tasks their result, and frees its worker.
func (m *Member) free(b *Batch, err error) {
	for _, t := range b.tasks {
		m.attempted(t, err)
	}
	m.pool.batches.put(b)
	m.pool.busy--
}
