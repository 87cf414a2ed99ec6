package subscription

import (
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/group"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// sharing is what a subscription with consume has besides. Either model or outside is its group.
type sharing struct {
	group       group.Group
	model       group.Model
	outside     *group.Outside
	partitioner *schedule.Partitioner

	wanted        int     // members, in this phase
	touched       []*seat // since they were last given work and measured
	offers        []offer
	waiting, busy int // over all seats
}

type offer struct {
	seat  *seat
	lease member.Lease
}

// presence is where a member stands with its group.
type presence struct {
	state   state
	away    bool
	touched bool
}

type state uint8

const (
	out state = iota
	in
	leaving // once it has finished what it has begun
)

func (s *Subscription) openGroup() {
	cfg := group.Config{Consume: *s.declared.Consume, Seats: len(s.seats), Line: s.line, Owner: lender{s}}
	switch {
	case s.cfg.OutsideBus:
		s.outside = group.NewOutside(cfg, s.cfg.Broker)
		s.group = s.outside
		return
	case cfg.Kind == scenario.Log:
		s.model = group.NewLog(cfg, s.partitioner)
	default:
		s.model = group.NewQueue(cfg)
	}
	s.group = s.model
}

func (st *seat) scheduleAbsences() {
	for _, span := range schedule.Absences(st.declared.Faults, st.member.Ordinal) {
		st.away = st.away || span.From == 0
		st.line.Schedule(span.From, timeline.Fault, func() { st.away = true; st.Wake() })
		st.line.Schedule(span.Until, timeline.FaultEnd, func() { st.away = false; st.Wake() })
	}
}

// MemberName names a seat, counting from 0.
func (s *Subscription) MemberName(seat int) string {
	return fmt.Sprintf("%s-%d", s.declared.Name, seat+1)
}

func (st *seat) touch() {
	if st.group != nil && !st.presence.touched {
		st.presence.touched = true
		st.sharing.touched = append(st.sharing.touched, st)
	}
}

// share is dispatch for a group. It looks only at the seats where something has happened.
func (s *Subscription) share() {
	for again := true; again; again = !s.line.Stopped() && (s.lend() || s.admitBlocked()) {
		for i := 0; i < len(s.touched); i++ {
			s.touched[i].attend()
		}
		s.touched = s.touched[:0]
	}
}

// lend lets the group finish before any member has its leases, since a mailbox may settle one at once.
func (s *Subscription) lend() bool {
	if s.model == nil || !s.model.Lend() {
		return false
	}
	for _, o := range s.offers {
		o.seat.member.Offer(&o.lease)
		o.seat.touch()
	}
	s.offers = s.offers[:0]
	return true
}

func (st *seat) attend() {
	if !st.line.Stopped() {
		st.comeOrGo()
		for st.member.Work() {
		}
		st.comeOrGo()
	}
	st.member.StartJob()
	st.presence.touched = false
	st.measure()
}

func (st *seat) comeOrGo() {
	wanted := st.index < st.wanted && !st.away && !st.member.Down()
	if st.state == in && !wanted {
		st.state = leaving
		if st.group.Withdraw(st.index); st.declared.Consume.Ack != scenario.AckBefore {
			st.member.Recall()
		}
	}
	if st.state == leaving && st.group.Held(st.index) == 0 {
		st.state = out
		st.group.Leave(st.index)
	}
	if st.state == out && wanted {
		st.state = in
		st.member.Rejoin()
		st.group.Join(st.index)
	}
}

func (st *seat) partition(l *member.Lease) int {
	if st.outside != nil {
		return st.outside.Partition(st.index, l)
	}
	return st.partitioner.Of(l.Message)
}

// lender is a subscription as its group's model sees it.
type lender struct{ *Subscription }

func (s lender) Wake() { s.dispatch() }

func (s lender) Offer(seat int, l member.Lease, again bool) {
	if again {
		s.ledger.Copy(l.Message)
		s.seats[seat].Redelivered(&l)
	} else {
		s.gauges.census.Leave(l.Scope)
	}
	s.offers = append(s.offers, offer{s.seats[seat], l})
}

func (s lender) Lose(m schedule.Message, again bool, outcome ledger.Outcome, cause string) {
	if again {
		s.ledger.Foresee(s.line.Now, m, outcome, cause)
	} else {
		s.gauges.census.Leave(m.Scope)
		s.ledger.Resolve(s.line.Now, m, outcome, cause)
	}
}

func (s lender) Rebalanced(until time.Duration, what string) {
	s.incident(report.Rebalance, s.line.At, until, what)
}
