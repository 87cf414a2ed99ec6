package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Broker is a driver's way to a real queue. Nothing in it may block or call the model.
type Broker interface {
	Join(Session)
	Leave(s Session, crashed bool)
	Answer(Session, Answer)
}

// Session is one stay of a member in its group.
type Session struct{ Seat, Number int }

// Answer is what to tell a bus about a delivery. Either function may be nil.
type Answer struct {
	Settle  func(bus.Settlement) error
	As      bus.Settlement
	Release func()
}

// Outside is a group whose events a real bus keeps and lends.
type Outside struct {
	Config
	broker     Broker
	seats      []outsideSeat
	holders    map[int]holder // by partition
	changes    int            // of members
	partings   int            // of a member from the bus
	quietUntil time.Duration  // the group's settings let the bus keep an event back
}

type outsideSeat struct {
	leases[loan]
	session Session
	present bool
}

type loan struct {
	answer    Answer
	session   Session
	partition int
}

type holder struct{ seat, moves int }

// NewOutside returns a group with no member present.
func NewOutside(cfg Config, broker Broker) *Outside {
	return &Outside{Config: cfg, broker: broker, seats: make([]outsideSeat, cfg.Seats), holders: map[int]holder{}}
}

// Join implements Group.
func (o *Outside) Join(seat int) {
	s := &o.seats[seat]
	s.present, s.session = true, Session{seat, s.session.Number + 1}
	o.changes++
	o.broker.Join(s.session)
}

// Withdraw implements Group. A bus knows only of leaving.
func (*Outside) Withdraw(int) {}

// Leave implements Group.
func (o *Outside) Leave(seat int) { o.part(seat, false) }

// Crash implements Group.
func (o *Outside) Crash(seat int) {
	o.part(seat, true)
	o.allow(o.takeover())
}

// brokersAckWait is what a queue that cannot do without ack_wait usually takes for it.
const brokersAckWait = 30 * time.Second

// takeover is how long the bus may take to give a lost member's events to another.
func (o *Outside) takeover() time.Duration {
	if o.Kind == scenario.Log {
		return o.Session
	}
	return cmp.Or(o.AckWait, brokersAckWait)
}

func (o *Outside) allow(quiet time.Duration) { o.quietUntil = max(o.quietUntil, o.Line.Now+quiet) }

// Excused reports whether the bus may be waiting for one of the group's timeouts.
func (o *Outside) Excused() bool {
	return o.Line.Now < o.quietUntil || !slices.ContainsFunc(o.seats, func(s outsideSeat) bool { return s.present })
}

func (o *Outside) part(seat int, crashed bool) {
	if s := &o.seats[seat]; s.present {
		s.present = false
		o.partings++
		o.changes++
		o.broker.Leave(s.session, crashed)
	}
}

// Current reports whether a session is still going on.
func (o *Outside) Current(session Session) bool {
	s := &o.seats[session.Seat]
	return s.present && s.session == session
}

// Accept takes a delivery of a current session, and returns the token of its lease.
func (o *Outside) Accept(session Session, d bus.Delivery) (token uint32) {
	answer := Answer{Settle: d.Settle, Release: d.Release}
	if o.Ack == scenario.AckBefore {
		o.broker.Answer(session, Answer{Settle: d.Settle})
		answer.Settle = nil
	}
	return o.seats[session.Seat].add(loan{answer, session, d.Partition})
}

// Dismiss acknowledges a delivery that no member is to handle.
func (o *Outside) Dismiss(session Session, d bus.Delivery) {
	o.broker.Answer(session, Answer{Settle: d.Settle, Release: d.Release})
}

// Shares notes who was given a new event of a log, and reports whether its partition has
// changed hands more often than members' coming, going and timing out can explain.
func (o *Outside) Shares(seat, partition int) bool {
	if o.Kind != scenario.Log {
		return false
	}
	h := o.holders[partition]
	if h.seat != seat {
		h = holder{seat, h.moves + 1}
		o.holders[partition] = h
	}
	timeouts := o.Seats * int(o.Line.Now/max(time.Millisecond, min(o.PollLimit, o.Session)))
	return h.moves > 2*(o.changes+timeouts)+4
}

// Disconnected notes that a member's connection was lost, after which partitions may move.
func (o *Outside) Disconnected() {
	o.changes += o.Seats
	o.partings++
	o.allow(o.takeover())
}

// brokersAttempts is the fewest deliveries that pass for a broker's own limit.
const brokersAttempts = 10

// MayGiveUp reports whether an event that members saw so many times can have had its
// attempts. One delivery may go unseen each time that a member parts from the bus.
func (o *Outside) MayGiveUp(seen int64) bool {
	return seen+int64(o.partings) >= int64(cmp.Or(o.Attempts, brokersAttempts))
}

// Partition returns the partition from which a lease came.
func (o *Outside) Partition(seat int, l *member.Lease) int {
	return o.seats[seat].get(l.Token).partition
}

// Held implements Group.
func (o *Outside) Held(seat int) int { return o.seats[seat].held }

// Settle implements Group.
func (o *Outside) Settle(seat int, l *member.Lease, outcome ledger.Outcome) (stands bool) {
	loan := o.seats[seat].remove(l.Token)
	stands = consumed(outcome) || o.Ack == scenario.AckBefore || outcome == ledger.Failed && o.Kind == scenario.Log
	if !stands {
		loan.answer.As = bus.Nack
		o.allow(o.NackDelay)
	}
	if o.Current(loan.session) && outcome != ledger.Returned {
		o.broker.Answer(loan.session, loan.answer)
	}
	return stands
}
