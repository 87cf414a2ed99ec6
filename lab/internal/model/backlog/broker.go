package backlog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Client is a driver's way to a real queue. Nothing in it may block or call the model.
type Client interface {
	Join(Session)
	Leave(s Session, crashed bool)
	Answer(Session, Answer)
}

// Session is one stay of a member in its group.
type Session struct{ Member, Number int }

// Answer is what to tell a bus about a delivery. Either function may be nil.
type Answer struct {
	Settle  func(bus.Settlement) error
	As      bus.Settlement
	Release func()
}

// Broker is a backlog whose events a real bus keeps and lends.
type Broker struct {
	common
	client   Client
	members  []brokerMember
	holders  map[int]holder // by partition
	changes  int            // of members
	partings int            // of a member from the bus

	// Until when the group's settings let the bus keep back the events of a lost member, and one that was refused.
	takeoverUntil, delayUntil time.Duration

	uncommitted uncommitted
}

type brokerMember struct {
	leases[delivery]
	session    Session
	present    bool
	leaving    bool
	doneInPoll int
}

type delivery struct {
	answer  Answer
	session Session
}

type holder struct{ member, moves int }

// NewBroker returns one with no member present.
func NewBroker(cfg Config, client Client) *Broker {
	return &Broker{common: common{Config: cfg}, client: client, members: make([]brokerMember, cfg.MostMembers), holders: map[int]holder{}}
}

// Join implements Backlog.
func (b *Broker) Join(member int) {
	s := &b.members[member]
	s.present, s.leaving, s.session = true, false, Session{member, s.session.Number + 1}
	b.changes++
	b.client.Join(s.session)
}

// Withdraw implements Backlog. A bus knows only of leaving.
func (b *Broker) Withdraw(member int) { b.members[member].leaving = true }

// Leave implements Backlog.
func (b *Broker) Leave(member int) { b.part(member, false) }

// Crash implements Backlog.
func (b *Broker) Crash(member int) {
	b.part(member, true)
	b.takeoverUntil = b.Line.Now + Takeover(&b.Consume)
}

// Takeover is how long a real bus may take to give a lost member's events to another. A
// queue that cannot do without ack_wait usually takes 30 s for it.
func Takeover(c *scenario.Consume) time.Duration { return cmp.Or(c.Session, c.AckWait, 30*time.Second) }

// Excused implements Backlog.
func (b *Broker) Excused() bool {
	return b.Line.Now < max(b.takeoverUntil, b.delayUntil) || !slices.ContainsFunc(b.members, func(s brokerMember) bool { return s.present })
}

func (b *Broker) part(member int, crashed bool) {
	if s := &b.members[member]; s.present {
		s.present = false
		b.partings++
		b.changes++
		b.client.Leave(s.session, crashed)
	}
}

// current reports whether a session is still going on.
func (b *Broker) current(session Session) bool {
	s := &b.members[session.Member]
	return s.present && s.session == session
}

// Receive takes a delivery. One to a member that has gone, or is going, is left for the
// bus to deliver again.
func (b *Broker) Receive(session Session, d bus.Delivery) {
	member := &b.members[session.Member]
	if b.Line.Stopped() || !b.current(session) || member.leaving {
		return
	}
	m, ours := b.Books.Bus.Identify(&d.Event, false)
	l, answer := lease.Lease{Message: m}, Answer{Settle: d.Settle, Release: d.Release}
	if !ours || !b.Books.Arrived(&l) {
		b.client.Answer(session, answer)
		return
	}
	if l.Kind == lease.First && b.shares(session.Member, d.Partition) {
		b.Books.Violate(m, report.SharedPartition)
	}
	if b.Ack == scenario.AckBefore {
		b.client.Answer(session, Answer{Settle: d.Settle})
		answer.Settle = nil
	}
	l.Token, l.Partition = member.add(delivery{answer, session}), uint16(d.Partition)
	b.offers = append(b.offers, offer{session.Member, l})
	b.Wake()
}

// Lend implements Backlog.
func (b *Broker) Lend() bool { return b.deliver() }

// Assigned records which partitions a log has given a member.
func (b *Broker) Assigned(member int, partitions []int) {
	if b.Line.Now > 0 && !b.Line.Stopped() {
		b.Books.Incidents.Add(report.Rebalance, b.Line.Now, 0, fmt.Sprintf("rebalance: member %d has %d of %d partitions", member+1, len(partitions), b.Partitions))
	}
}

// shares notes who was given a new event of a log, and reports whether its partition has
// changed hands more often than members' coming, going and timing out can explain.
func (b *Broker) shares(member, partition int) bool {
	if b.Kind != scenario.Log {
		return false
	}
	h := b.holders[partition]
	if h.member != member {
		h = holder{member, h.moves + 1}
		b.holders[partition] = h
	}
	timeouts := b.MostMembers * int(b.Line.Now/max(time.Millisecond, min(b.PollLimit, b.Session)))
	return h.moves > 2*(b.changes+timeouts)+4
}

// Disconnected notes that a member's connection was lost, after which partitions may move.
func (b *Broker) Disconnected() {
	b.changes += b.MostMembers
	b.partings++
	b.takeoverUntil = b.Line.Now + Takeover(&b.Consume)
}

// Held implements Backlog.
func (b *Broker) Held(member int) int { return b.members[member].held }

// Settle implements Backlog.
func (b *Broker) Settle(member int, l *lease.Lease, outcome ledger.Outcome) (stands bool) {
	delivery := b.members[member].remove(l.Token)
	if b.Kind == scenario.Log && b.Ack == scenario.AckAfter {
		b.countForCommit(&b.members[member], consumed(outcome))
	}
	switch {
	case outcome == ledger.Failed && b.Kind == scenario.Log: // as in Log
		b.common.DeadLetter(l.Message)
	case consumed(outcome) || b.Ack == scenario.AckBefore:
		stands = true
	default:
		delivery.answer.As = bus.Nack
		b.delayUntil = b.Line.Now + b.NackDelay
	}
	if b.current(delivery.session) && outcome != ledger.Returned {
		b.client.Answer(delivery.session, delivery.answer)
	}
	return stands
}
