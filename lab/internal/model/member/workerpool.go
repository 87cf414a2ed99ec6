package member

import (
	"slices"
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/cacheline"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/batch"
	"github.com/pressurelab/pressurelab/lab/internal/rules/retry"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// workerPool is a member's workers. They are numbers, not goroutines.
type workerPool struct {
	workers, busy int
	service       time.Duration
	serviceOf     []time.Duration // by class, if they differ
	fail          float64
	direct        bool // only the mailbox lies between an offer and a worker
	simple        bool // and a handler's success ends an event, with nothing more to do
	instant       bool // nothing can keep an event from completing as it arrives
	freedAt       time.Duration

	gate        batch.Gate
	batchDue    timeline.Timer
	retry       retry.Policy
	inPlace     bool
	ackDeadline time.Duration

	batches    pool[Batch]
	tasks      pool[task]
	redo       deque.Deque[*task]
	backingOff int
	partitions partitions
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
	p.batches.free, p.tasks.free = cacheline.Make[*Batch](0), cacheline.Make[*task](0)
	if b := m.declared.Batch; b != nil {
		p.gate = batch.Gate{Size: b.Size, Wait: b.Wait}
	}
	if r := m.declared.Retry; r != nil {
		p.retry = retry.Policy{Attempts: r.Attempts, Backoff: r.Backoff, Doubling: r.Mode == scenario.InPlace, Max: r.MaxBackoff, Jitter: r.Jitter}
		p.inPlace, p.ackDeadline = r.Mode == scenario.InPlace || m.Partition != nil, r.AckDeadline
	}
	if m.Partition != nil && m.MaxWorkers() > 1 {
		p.partitions.gates = map[int]*partitionGate{}
	}
	p.direct = m.declared.Batch == nil && m.link == nil && m.Partition == nil
	p.batchDue = timeline.Timer{Rank: timeline.Timeout, Ring: m.Owner.Wake}
	m.EnterPhase(0)
}

// EnterPhase takes on a phase's settings.
func (m *Member) EnterPhase(phase int) {
	settings, p := &m.Plan.Phases[phase].Settings.Subscribers[m.declared.Index], &m.pool
	p.workers, p.service, p.fail = settings.Workers, settings.Service, settings.Fail
	for i := 0; len(settings.ServiceOf) > 0 && i < len(m.Plan.Classes); i++ {
		service, own := settings.ServiceOf[m.Plan.Classes[i].Name]
		if !own {
			service = settings.Service
		}
		p.serviceOf = append(p.serviceOf[:i], service)
	}
	p.simple = p.direct && p.fail == 0 && p.ackDeadline == 0 && !m.faults.poisonous && m.Resource == nil && m.Output == nil &&
		!slices.ContainsFunc(m.classes, func(c class) bool { return c.durable })
	p.instant = m.Calls == nil && settings.Service == 0 && p.serviceOf == nil && settings.Fail == 0 && !m.faults.poisonous &&
		settings.Batch == nil && len(settings.Policy) == 0 && len(settings.Budgets) == 0 && settings.Bound == nil &&
		m.link == nil && m.Resource == nil && m.Output == nil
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

// Service returns the longest declared time of one handling.
func (m *Member) Service() time.Duration {
	if m.pool.serviceOf != nil {
		return slices.Max(m.pool.serviceOf)
	}
	return m.pool.service
}

// FreedAt returns when a worker last finished.
func (m *Member) FreedAt() time.Duration { return m.pool.freedAt }

// Ready reports whether a worker would take one more event at once, or as soon as it
// has crossed a link that is free.
func (m *Member) Ready() bool {
	p := &m.pool
	return !m.Paused() && m.available() < (p.workers-p.busy)*p.gate.Size && (m.link == nil || m.link.waiting.Len() == 0)
}

// Instant reports whether an event would enter the mailbox and complete in one
// instant, as most events of most healthy subscribers do. An owner may skip the offer.
func (m *Member) Instant() bool {
	return m.pool.instant && m.pool.busy == 0 && !m.Paused() && m.Waiting() == 0
}

func (m *Member) available() int { return m.queue.Len() + m.pool.redo.Len() + m.pool.partitions.parked }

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

// Serve is the short cut for an Offer that Work would give straight to a worker. If it
// reports false it has done nothing.
func (m *Member) Serve(l *Lease) bool {
	p := &m.pool
	if !p.direct || p.busy >= p.workers || m.available() > 0 || m.Paused() || m.store.reloading {
		return false
	}
	t := m.blankTask()
	if m.pack(t.ticket.Item(), l); !m.queue.Pass(&t.ticket) {
		p.tasks.put(t)
		return false
	}
	m.open(t)
	m.assign(t)
	b := m.blankBatch()
	b.tasks = append(b.tasks, t)
	p.busy++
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

func (m *Member) blankBatch() *Batch {
	b, fresh := m.pool.batches.get()
	if fresh {
		m.equip(b)
	}
	b.tasks = b.tasks[:0]
	return b
}

func (m *Member) fillBatch() *Batch {
	b := m.blankBatch()
	for len(b.tasks) < m.pool.gate.Size {
		t := m.nextTask(b)
		if t == nil {
			break
		}
		b.tasks = append(b.tasks, t)
	}
	if len(b.tasks) == 0 {
		m.pool.batches.put(b)
		return nil
	}
	m.pool.gate.Taken()
	return b
}
