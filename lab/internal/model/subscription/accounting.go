package subscription

import (
	"math/big"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func (s *Subscription) openLedger() {
	cfg := ledger.Config{Log: s.cfg.Log, Subscriber: s.cfg.Subscriber}
	cfg.Patient = s.cfg.OutsideBus && (s.declared.Consume != nil || s.guarantee.Delivery == scenario.AtLeastOnce)
	if s.backlogIsOutside() && (s.gauges.census != nil || s.partitioner != nil) {
		cfg.Expected = s.expected
	}
	if s.cfg.Stage != nil || s.partitioner != nil {
		cfg.Ended = s.ended
	}
	if s.poisons != nil {
		cfg.Poisoned = func(m schedule.Message) bool {
			return slices.ContainsFunc(s.poisons, func(p *poison) bool { return p.events[m.Ref()] })
		}
	}
	s.ledger = ledger.New(cfg)
}

func (s *Subscription) expected(m schedule.Message, change int64) {
	if s.lag(m, change); change > 0 {
		s.gauges.census.Join(m.Scope)
	} else {
		s.gauges.census.Leave(m.Scope)
	}
}

func (s *Subscription) ended(m schedule.Message, outcome ledger.Outcome, arrived bool) {
	if s.line.Stopped() {
		return
	}
	if arrived {
		s.lag(m, -1)
	}
	if s.cfg.Stage != nil {
		s.cfg.Stage.Ended(m, outcome == ledger.Completed)
	}
}

func (s *Subscription) lag(m schedule.Message, change int64) {
	if s.partitioner != nil {
		p := &s.gauges.partitions[s.partitioner.Of(m)]
		p.LagEnd += change
		p.LagMax = max(p.LagMax, p.LagEnd)
	}
}

// checkIn enters a delivery in the books, marks its lease if it is a repeat, and reports
// whether it is to be handled.
func (s *Subscription) checkIn(l *member.Lease) (wanted bool) {
	m := l.Message
	s.history.lastMoved = s.line.Now
	if s.journal.open {
		s.note(arrived).arrived = m.ID
		return true
	}
	arrival := s.ledger.Arrive(s.line.Now, m)
	if arrival == ledger.First {
		s.gauges.arrived()
		s.lag(m, 1)
		for _, p := range s.poisons {
			p.consider(m)
		}
	}
	if arrival == ledger.Disowned || arrival == ledger.First {
		return arrival == ledger.First
	}
	s.repeats++
	l.Token, l.Kind = s.repeats, member.Repeat
	if s.ledger.Redeliver(m) && (s.group != nil || s.classes[m.Class].resent) {
		s.history.accounts[m.Class].Redeliveries++
	}
	switch {
	case arrival == ledger.Back || s.group != nil:
	case s.classes[m.Class].durable: // it has an idempotency record to stop a second effect
		s.ledger.Resolve(s.line.Now, m, ledger.Returned, "")
		return false
	case s.judgedOnArrival(m.Class):
		s.ledger.Violate(s.line.Now, m, report.RepeatedEffect)
	}
	return true
}

// judgedOnArrival reports whether a repeat is the bus's own doing, and so a breach of
// exactly-once even if it is then shed. Any other is one only if it completes.
func (s *Subscription) judgedOnArrival(class uint8) bool {
	return s.group == nil && !s.classes[class].resent && s.repeats > 0
}

// poison is the events that one fault has picked.
type poison struct {
	scenario.Fault
	events map[schedule.Ref]bool
}

func (p *poison) consider(m schedule.Message) {
	if m.Due >= p.At && len(p.events) < p.Poison {
		p.events[m.Ref()] = true
	}
}

// ArrivedLate records how long the lab itself kept some events from arriving.
func (s *Subscription) ArrivedLate(by time.Duration) { s.gauges.phase.lateness.Record(by) }

// completeAtOnce is all that a member would report of an event that took no time.
func (st *seat) completeAtOnce(l *member.Lease) {
	owedSince, first := st.Taken(l)
	st.Began(l, first)
	st.gauges.handled(0, 1)
	st.Settle(l, member.Ending{Outcome: ledger.Completed, Handled: true, OwedSince: owedSince})
}

// passThrough is the whole of an arrival that completes at once, if nothing about it
// needs deciding. Most deliveries to healthy subscribers take no more than this.
func (s *Subscription) passThrough(m schedule.Message) bool {
	now := s.line.Now
	if !s.admission.plain || s.line.Stopped() || !s.seats[0].member.Instant() || !s.ledger.CompleteAtOnce(now, m) {
		return false
	}
	s.history.lastMoved = now
	s.gauges.arrived()
	s.begin(now, m, true)
	s.gauges.handled(0, 1)
	s.gauges.window.completed++
	s.aged(now, m, m.Due)
	return true
}

func (s *Subscription) begin(now time.Duration, m schedule.Message, first bool) {
	s.history.accounts[m.Class].Deliveries++
	if s.gauges.window.deliveries++; first {
		s.gauges.started(now - m.Due)
	}
}

// resolve ends one copy of an event, and reports whether the event had ended before.
func (s *Subscription) resolve(l *member.Lease, outcome ledger.Outcome, cause string, inMemoryOnly bool) (over bool) {
	s.catchUp()
	over = s.ledger.Resolve(s.line.Now, l.Message, outcome, cause)
	if inMemoryOnly && !over && outcome != ledger.Rejected && outcome != ledger.Declined && s.group == nil && s.ledger.Over(l.Message) {
		s.history.accounts[l.Class].MemoryOnly++
	}
	return over
}

// turnAway ends a lease that no member has had.
func (s *Subscription) turnAway(l *member.Lease, outcome ledger.Outcome, cause string) {
	s.resolve(l, outcome, cause, s.seats[0].member.InMemoryOnly(l))
}

// aged measures an event that a worker has finished with.
func (s *Subscription) aged(now time.Duration, m schedule.Message, owedSince time.Duration) {
	s.gauges.ended(m, now-m.Due)
	if s.classes[m.Class].state {
		s.gauges.stale(m.Class, now-s.journal.owedSince(m, owedSince))
	}
}

// holdings names every event that the subscriber can show, some of them twice.
func (s *Subscription) holdings(found func(schedule.Message)) {
	s.heldByQueue(found)
	s.heldByMembers(found)
	s.heldBySenders(found)
}

func (s *Subscription) heldByQueue(found func(schedule.Message)) {
	if s.model != nil {
		s.model.Each(found)
	}
	for _, m := range s.history.remaining {
		found(m)
	}
}

func (s *Subscription) heldByMembers(found func(schedule.Message)) {
	for m := range s.Members {
		m.Each(func(l member.Lease, _ member.Place) { found(l.Message) })
	}
}

func (s *Subscription) heldBySenders(found func(schedule.Message)) {
	for send := range s.admission.blocked.Iter() {
		found(send.lease.Message)
	}
	for _, m := range s.history.stragglers {
		found(m)
	}
}

// Effect records that a user's handler says it has made an event take effect.
func (s *Subscription) Effect(m schedule.Message) {
	if s.effects == nil {
		s.effects = make([]big.Int, len(s.plan.Streams))
	}
	s.history.accounts[m.Class].Effects++
	if done := &s.effects[m.Stream]; done.Bit(int(m.ID)) == 1 {
		s.catchUp()
		s.ledger.Violate(s.line.Now, m, report.DoubleEffect)
	} else {
		done.SetBit(done, int(m.ID), 1)
	}
}

// Owe and Waive say whether a stage has completed the event before m, or never will.
func (s *Subscription) Owe(m schedule.Message)   { s.ledger.Owe(m) }
func (s *Subscription) Waive(m schedule.Message) { s.ledger.Waive(m) }

// Awaits reports whether the sender of an event has yet to hear that it is complete.
func (s *Subscription) Awaits(m schedule.Message) bool { return !s.ledger.Over(m) }

// GiveUp says that an event will not be sent again. Where a copy may still lie in a
// bus, the books wait for it until they close.
func (s *Subscription) GiveUp(m schedule.Message) {
	if !s.cfg.OutsideBus && s.group == nil {
		s.ledger.GiveUp(m)
	}
}
