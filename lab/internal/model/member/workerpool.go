package member

import (
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/cacheline"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/batch"
	"github.com/pressurelab/pressurelab/lab/internal/rules/retry"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// workerPool is a member's workers. They are numbers, not goroutines.
type workerPool struct {
	Settings
	busy    int
	freedAt time.Duration
	spins   int64 // quick failures in a row, of events that had ended

	gate        batch.Gate
	batchDue    timeline.Timer
	retry       retry.Policy
	inPlace     bool
	partial     bool // the events of a batch fail one by one
	ackDeadline time.Duration

	batches    pool[Batch]
	tasks      pool[task]
	redo       deque.Deque[*task]
	backingOff int
	partitions partitions
}

// pool keeps everything it has made, so that a crash or an audit can find it.
type pool[T any] struct {
	all, free []*T
	create    func() *T
}

func (p *pool[T]) get() (value *T) {
	if last := len(p.free) - 1; last >= 0 {
		value, p.free = p.free[last], p.free[:last]
		return value
	}
	value = p.create()
	p.all = append(p.all, value)
	return value
}

func (p *pool[T]) put(value *T) { p.free = append(p.free, value) }

func (p *workerPool) open(m *Member) {
	onLog := m.declared.Consume != nil && m.declared.Consume.Kind == scenario.Log
	p.gate.Size, p.retry.Attempts = 1, 1
	p.batches = pool[Batch]{free: cacheline.Make[*Batch](0), create: m.newBatch}
	p.tasks = pool[task]{free: cacheline.Make[*task](0), create: m.newTask}
	if b := m.declared.Batch; b != nil {
		p.gate, p.partial = batch.Gate{Size: b.Size, Wait: b.Wait}, b.Partial
	}
	if r := m.declared.Retry; r != nil {
		p.retry = retry.Policy{Attempts: r.Attempts, Backoff: r.Backoff, Doubling: r.Mode == scenario.InPlace, Max: r.MaxBackoff, Jitter: r.Jitter}
		p.inPlace, p.ackDeadline = r.Mode == scenario.InPlace || onLog, r.AckDeadline
	}
	if onLog && m.Plan.MostWorkers(m.Subscriber) > 1 {
		p.partitions.gates = map[uint16]*partitionGate{}
	}
	p.batchDue = timeline.Timer{Rank: timeline.Timeout, Ring: m.Owner.Wake}
}

// Apply takes on a phase's settings.
func (m *Member) Apply(settings Settings) { m.pool.Settings = settings }

// Busy returns how many workers have a batch.
func (m *Member) Busy() int { return m.pool.busy }

// FreedAt returns when a worker last finished.
func (m *Member) FreedAt() time.Duration { return m.pool.freedAt }

// Ready reports whether a worker would take one more event at once, or as soon as it
// has crossed a link that is free.
func (m *Member) Ready() bool {
	p := &m.pool
	return !m.paused && m.available() < (p.Workers-p.busy)*p.gate.Size && (m.link == nil || m.link.waiting.Len() == 0)
}

func (m *Member) available() int { return m.queue.Len() + m.pool.redo.Len() + m.pool.partitions.parked }

// Work gives a batch to each free worker for which there is one.
func (m *Member) Work() {
	for p := &m.pool; p.busy < p.Workers && !m.paused && m.batchReady(); {
		b := p.batches.get()
		for b.tasks = b.tasks[:0]; len(b.tasks) < p.gate.Size; {
			t := m.nextTask(b)
			if t == nil {
				break
			}
			b.tasks = append(b.tasks, t)
		}
		if len(b.tasks) == 0 {
			p.batches.put(b)
			return
		}
		p.gate.Taken()
		p.busy++
		b.start()
	}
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

// nextTask prefers what must be done again to what is new.
func (m *Member) nextTask(b *Batch) (t *task) {
	p := &m.pool
	if p.redo.Len() > 0 {
		t = p.redo.PopFront()
		t.queued = false
		return t
	}
	if p.partitions.gates == nil {
		t = m.takeFromMailbox()
	} else if t = p.partitions.next(b); t == nil {
		for t = m.takeFromMailbox(); t != nil && !p.partitions.admit(b, t); {
			t = m.takeFromMailbox()
		}
	}
	if t != nil {
		m.Census.Leave(t.lease.Scope)
		m.store.mark(&t.lease, lease.Replay)
		t.owedSince, t.first = m.Books.Taken(&t.lease)
		t.taken = true
	}
	return t
}

func (m *Member) takeFromMailbox() *task {
	t := m.pool.tasks.get()
	if !m.queue.Take(m.Line.At, &t.ticket) {
		m.pool.tasks.put(t)
		return nil
	}
	m.unpack(t.ticket.Item(), &t.lease)
	t.open, t.taken, t.attempts, t.rounds, t.crashes = true, false, 0, 0, m.crashes
	return t
}
