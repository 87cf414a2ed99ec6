package group

import (
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/minheap"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Queue gives the oldest event to the next member in turn that has room for it.
type Queue struct {
	Config
	fresh    deque.Deque[member.Lease]
	returned minheap.Heap[uint64, *entry] // by order of publication, and ahead of the fresh ones
	ackWaits timeouts
	delays   timeouts

	seats   []queueSeat
	turn    deque.Deque[int] // the seats that may have room
	entries uint64
	count   [gone + 1]int // by state
	spare   []*entry
}

// entry is an event from when it is first lent.
type entry struct {
	lease      member.Lease
	order      uint64
	state      state
	changes    int // of state, so that a lease or a timeout can tell when it is out of date
	deliveries int
	shared     bool // another lease, or the heap, may still have it
}

type state uint8

const (
	lent     state = iota
	stranded       // its member crashed, and its ack wait is running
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

type queueSeat struct {
	leases[claim]
	present, inTurn bool
}

// timeouts all have one length, so they run out in the order in which they were set.
type timeouts struct {
	length  time.Duration
	pending deque.Deque[timeout]
	timer   timeline.Timer
}

type timeout struct {
	claim
	due time.Duration
}

// NewQueue returns an empty queue with no member present.
func NewQueue(cfg Config) *Queue {
	q := &Queue{Config: cfg, seats: make([]queueSeat, cfg.Seats)}
	q.ackWaits.length, q.delays.length = cfg.AckWait, cfg.NackDelay
	for _, t := range []*timeouts{&q.ackWaits, &q.delays} {
		t.timer = timeline.Timer{Rank: timeline.Timeout, Ring: func() { q.expire(t) }}
	}
	return q
}

// Publish implements Model.
func (q *Queue) Publish(l member.Lease) { q.fresh.PushBack(l) }

// Join implements Group.
func (q *Queue) Join(seat int) {
	q.seats[seat].present = true
	q.takeTurn(seat)
}

// Withdraw implements Group.
func (q *Queue) Withdraw(seat int) { q.seats[seat].present = false }

// Leave implements Group.
func (*Queue) Leave(int) {}

// Held implements Group.
func (q *Queue) Held(seat int) int { return q.seats[seat].held }

func (q *Queue) takeTurn(seat int) {
	if s := &q.seats[seat]; s.present && !s.inTurn && s.held < q.Prefetch {
		s.inTurn = true
		q.turn.PushBack(seat)
	}
}

// Lend implements Model.
func (q *Queue) Lend() (some bool) {
	for q.turn.Len() > 0 && q.fresh.Len()+q.count[returned] > 0 {
		if q.MaxUnacked > 0 && q.count[lent]+q.count[stranded]+q.count[delayed] >= q.MaxUnacked {
			break
		}
		seat := q.turn.PopFront()
		if q.seats[seat].inTurn = false; q.seats[seat].present {
			q.lend(seat, q.oldest())
			q.takeTurn(seat)
			some = true
		}
	}
	return some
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
	*e = entry{lease: q.fresh.PopFront(), order: q.entries, state: gone, changes: e.changes}
	return e
}

func (q *Queue) lend(seat int, e *entry) {
	l, again := e.lease, e.state == returned
	var c claim
	if e.lease.Kind = member.Repeat; q.Ack == scenario.AckBefore {
		q.spare = append(q.spare, e)
	} else {
		e.deliveries++
		c = q.move(e, lent)
		q.await(&q.ackWaits, c)
	}
	l.Token = q.seats[seat].add(c)
	q.Owner.Offer(seat, l, again)
}

func (q *Queue) move(e *entry, to state) claim {
	q.count[e.state]--
	q.count[to]++
	e.state = to
	e.changes++
	return claim{e, e.changes}
}

func (q *Queue) await(t *timeouts, c claim) {
	if t.length == 0 {
		return
	}
	for t.pending.Len() > 0 && !t.pending.Front().current() {
		t.pending.PopFront()
	}
	if t.pending.PushBack(timeout{c, q.Line.At + t.length}); !t.timer.Armed() {
		q.Line.Set(&t.timer, t.pending.Front().due)
	}
}

func (q *Queue) expire(t *timeouts) {
	for t.pending.Len() > 0 && t.pending.Front().due <= q.Line.At {
		if c := t.pending.PopFront(); c.current() && !q.deadLetter(c.entry) {
			q.giveBack(c.entry)
		}
	}
	if t.pending.Len() > 0 {
		q.Line.Set(&t.timer, t.pending.Front().due)
	}
	q.Owner.Wake()
}

func (q *Queue) deadLetter(e *entry) bool {
	if q.Attempts == 0 || e.deliveries < q.Attempts {
		return false
	}
	q.move(e, gone)
	q.Owner.Lose(e.lease.Message, true, ledger.Failed, member.DeadLettered)
	return true
}

func (q *Queue) giveBack(e *entry) {
	e.shared = true
	q.move(e, returned)
	q.returned.Push(e.order, e)
}

// Settle implements Group. An ack counts however late it is, and a late nack does not.
func (q *Queue) Settle(seat int, l *member.Lease, outcome ledger.Outcome) (stands bool) {
	c := q.seats[seat].remove(l.Token)
	q.takeTurn(seat)
	switch {
	case c.entry == nil:
		return true
	case consumed(outcome):
		if c.current() && !c.shared {
			q.spare = append(q.spare, c.entry)
		}
		q.move(c.entry, gone)
		return true
	case !c.current() || c.state == stranded:
	case outcome == ledger.Returned:
		c.deliveries--
		q.giveBack(c.entry)
	case q.deadLetter(c.entry):
	case q.NackDelay > 0:
		q.await(&q.delays, q.move(c.entry, delayed))
	default:
		q.giveBack(c.entry)
	}
	return false
}

// Crash implements Group.
func (q *Queue) Crash(seat int) {
	q.Withdraw(seat)
	q.seats[seat].each(func(c claim) {
		switch {
		case !c.current() || c.state == stranded:
		case q.AckWait > 0: // its timeout stays current
			q.move(c.entry, stranded)
			c.changes--
		case !q.deadLetter(c.entry):
			q.giveBack(c.entry)
		}
	})
}

// Waiting implements Model.
func (q *Queue) Waiting() int {
	return q.fresh.Len() + q.count[returned] + q.count[delayed] + q.count[stranded]
}

// DropOldest implements Model.
func (q *Queue) DropOldest(cause string) bool {
	if q.fresh.Len()+q.count[returned] == 0 {
		return false
	}
	e := q.oldest()
	again := e.state == returned
	q.move(e, gone)
	q.Owner.Lose(e.lease.Message, again, ledger.Dropped, cause)
	return true
}

// Each implements Model.
func (q *Queue) Each(visit func(schedule.Message)) {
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
	for _, t := range []*timeouts{&q.ackWaits, &q.delays} {
		for pending := range t.pending.Iter() {
			kept(pending.claim)
		}
	}
	for i := range q.seats {
		q.seats[i].each(kept)
	}
}
