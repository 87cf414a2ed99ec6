package backlog

import (
	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/minheap"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Queue gives the oldest event to the next member in turn that has room for it.
type Queue struct {
	common
	fresh    deque.Deque[lease.Lease]
	returned minheap.Heap[uint64, *entry] // by order of publication, and ahead of the fresh ones
	keys     keys                         // empty unless it is FIFO; their events are ahead of the fresh ones too
	ackWaits timeline.Delay[claim]
	delays   timeline.Delay[claim]

	members []queueMember
	turn    deque.Deque[int] // the members that may have room
	entries uint64
	count   [gone + 1]int // by state
	spare   []*entry
}

// entry is an event from when it is first lent.
type entry struct {
	lease      lease.Lease
	order      uint64
	state      state
	changes    int // of state, so that a lease or a timeout can tell when it is out of date
	deliveries int
	shared     bool // another lease, or the heap, may still have it
}

type state uint8

const (
	lent     state = iota
	orphaned       // its member crashed, and its ack wait is running
	delayed        // it was refused, and its nack delay is running
	returned
	gone
)

// claim is a lease's or a timeout's hold on an entry.
type claim struct {
	*entry
	at int // the entry's changes when it was made
}

func (c claim) current() bool { return c.entry != nil && c.at == c.changes }

type queueMember struct {
	leases[claim]
	present, inTurn bool
}

// NewQueue returns an empty queue with no member present.
func NewQueue(cfg Config) *Queue {
	q := &Queue{common: common{Config: cfg}, members: make([]queueMember, cfg.MostMembers)}
	q.keys = keys{plan: cfg.Plan, taken: map[key]*deque.Deque[numbered]{}}
	q.ackWaits.Length, q.delays.Length = cfg.AckWait, cfg.NackDelay
	for _, t := range []*timeline.Delay[claim]{&q.ackWaits, &q.delays} {
		t.Timer = q.timeout(func() { t.Release(q.Line, q.expire) })
	}
	return q
}

func (q *Queue) put(l *lease.Lease) bool {
	q.Books.Census().Join(l.Scope)
	q.fresh.PushBack(*l)
	return true
}

func (q *Queue) buffered(*lease.Lease) int { return q.Waiting() }

// Join implements Backlog.
func (q *Queue) Join(member int) {
	q.members[member].present = true
	q.takeTurn(member)
}

// Withdraw implements Backlog.
func (q *Queue) Withdraw(member int) { q.members[member].present = false }

// Held implements Backlog.
func (q *Queue) Held(member int) int { return q.members[member].held }

func (q *Queue) takeTurn(member int) {
	if s := &q.members[member]; s.present && !s.inTurn && s.held < q.Prefetch {
		s.inTurn = true
		q.turn.PushBack(member)
	}
}

// Lend implements Backlog.
func (q *Queue) Lend() bool {
	for q.turn.Len() > 0 && q.offerable() && !q.windowFull() {
		member := q.turn.PopFront()
		if q.members[member].inTurn = false; q.members[member].present {
			q.lend(member, q.oldest())
			q.takeTurn(member)
		}
	}
	return q.deliver()
}

func (q *Queue) windowFull() bool {
	return q.MaxUnacked > 0 && q.count[lent]+q.count[orphaned]+q.count[delayed] >= q.MaxUnacked
}

// offerable reports whether oldest has an event to return.
func (q *Queue) offerable() bool {
	if q.FIFO {
		return q.count[returned] > 0 || q.keys.draw(&q.fresh)
	}
	return q.fresh.Len()+q.count[returned] > 0
}

func (q *Queue) takeFresh() lease.Lease {
	if q.FIFO {
		return q.keys.freed.Pop()
	}
	return q.fresh.PopFront()
}

func (q *Queue) oldest() *entry {
	for q.count[returned] > 0 {
		if e := q.returned.Pop(); e.state == returned {
			return e
		}
	}
	q.returned = q.returned[:0] // all that is left was acknowledged late
	var e *entry
	if last := len(q.spare) - 1; last >= 0 {
		e, q.spare = q.spare[last], q.spare[:last]
	} else {
		e = new(entry)
	}
	q.entries++
	*e = entry{lease: q.takeFresh(), order: q.entries, state: gone, changes: e.changes}
	return e
}

func (q *Queue) lend(member int, e *entry) {
	var c claim
	again := e.state == returned
	if q.Ack == scenario.AckBefore {
		q.spare = append(q.spare, e)
	} else {
		e.deliveries++
		c = q.move(e, lent)
		q.await(&q.ackWaits, c)
	}
	q.offer(member, e.lease, again).Token = q.members[member].add(c)
}

func (q *Queue) move(e *entry, to state) claim {
	q.count[e.state]--
	q.count[to]++
	e.state = to
	e.changes++
	return claim{e, e.changes}
}

// retire is the end of an event in the queue.
func (q *Queue) retire(e *entry) {
	if q.move(e, gone); q.FIFO {
		q.keys.free(e.lease.Message)
	}
}

func (q *Queue) await(timeouts *timeline.Delay[claim], c claim) {
	if timeouts.Length > 0 {
		timeouts.DropWhile(func(c claim) bool { return !c.current() })
		timeouts.Add(q.Line, c)
	}
}

func (q *Queue) expire(c claim) {
	if c.current() && !q.giveUp(c.entry) {
		q.giveBack(c.entry)
	}
}

// giveUp dead-letters an event if it has had its attempts, and reports whether it had.
func (q *Queue) giveUp(e *entry) bool {
	if !q.exhausted(e.deliveries) {
		return false
	}
	q.retire(e)
	q.DeadLetter(e.lease.Message)
	return true
}

func (q *Queue) giveBack(e *entry) {
	e.shared = true
	q.move(e, returned)
	q.returned.Push(e.order, e)
}

// Settle implements Backlog. An ack counts however late it is, and a late nack does not.
func (q *Queue) Settle(member int, l *lease.Lease, outcome ledger.Outcome) (stands bool) {
	c := q.members[member].remove(l.Token)
	q.takeTurn(member)
	switch {
	case c.entry == nil:
		return true
	case consumed(outcome):
		if c.current() && !c.shared {
			q.spare = append(q.spare, c.entry)
		}
		if c.state != gone {
			q.retire(c.entry)
		}
		return true
	case !c.current() || c.state == orphaned:
	case q.giveUp(c.entry): // even if it was handed back untouched: a broker counts deliveries
	case q.NackDelay > 0 && outcome != ledger.Returned:
		q.await(&q.delays, q.move(c.entry, delayed))
	default:
		q.giveBack(c.entry)
	}
	return false
}

// Crash implements Backlog.
func (q *Queue) Crash(member int) {
	q.Withdraw(member)
	q.members[member].each(func(c claim) {
		switch {
		case !c.current() || c.state == orphaned:
		case q.AckWait > 0: // its timeout stays current
			q.move(c.entry, orphaned)
			c.changes--
		case !q.giveUp(c.entry):
			q.giveBack(c.entry)
		}
	})
}

// Waiting implements Backlog.
func (q *Queue) Waiting() int {
	return q.fresh.Len() + q.keys.behind + len(q.keys.freed) + q.count[returned] + q.count[delayed] + q.count[orphaned]
}

func (q *Queue) dropOldest(_ *lease.Lease, cause string) bool {
	offerable := q.offerable()
	if q.FIFO && q.count[returned] == 0 {
		if l, ok := q.keys.takeOldest(); ok {
			q.drop(l, false, cause)
			return true
		}
	}
	if !offerable {
		return false
	}
	e := q.oldest()
	again := e.state == returned
	q.retire(e)
	q.drop(e.lease, again, cause)
	return true
}

// Each implements Backlog.
func (q *Queue) Each(visit func(schedule.Message)) {
	q.keys.each(visit)
	for l := range q.fresh.Iter() {
		visit(l.Message)
	}
	kept := func(c claim) {
		if c.entry != nil && c.state != gone {
			visit(c.lease.Message)
		}
	}
	for _, item := range q.returned {
		kept(claim{entry: item.Value})
	}
	for _, t := range []*timeline.Delay[claim]{&q.ackWaits, &q.delays} {
		for c := range t.All {
			kept(c)
		}
	}
	for i := range q.members {
		q.members[i].each(kept)
	}
}
