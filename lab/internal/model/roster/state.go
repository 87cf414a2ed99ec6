package roster

import (
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// State is where a member stands with its backlog.
type State uint8

const (
	Gone     State = iota
	Starting       // it is wanted, and its start-up, a crash or an absence keeps it out
	In
	Leaving // once it has finished what it has begun
)

// memberState is what the roster keeps under one index, whether or not there is a member. It is the member's Owner.
type memberState struct {
	roster         *Roster
	index, ordinal int
	member         *member.Member
	random         *member.Random

	state                     State
	wanted                    bool
	touched                   bool
	absences, stalls, crashes int // under way
	stalledUntil              time.Duration
	waiting, busy             int // as the roster has counted them
	paid, ready               int // likewise, each 1 or 0

	born           int
	startUp, grace timeline.Timer // each armed while it runs
}

func (s *memberState) create() (err error) {
	r := s.roster
	if s.random == nil {
		s.random = new(member.NewRandom(r.cfg.Plan, r.cfg.Subscriber, s.index))
	}
	cfg := member.Config{
		Plan: r.cfg.Plan, Subscriber: r.cfg.Subscriber, Ordinal: s.ordinal, Line: r.cfg.Line, Owner: s,
		Books: r.cfg.Books, Census: r.cfg.Books.Census(), Random: *s.random, Equipment: r.cfg.Equipment,
	}
	if s.member, err = member.New(cfg); err != nil {
		return err
	}
	if s.member.Apply(r.settings); s.paused() {
		s.member.Pause(s.stalledUntil)
	}
	r.imposeMode(s.member)
	return nil
}

func (s *memberState) paused() bool { return s.stalls+s.crashes > 0 }

func (s *memberState) resume() {
	if s.touch(); s.member != nil && !s.paused() {
		s.member.Resume()
	}
}

func (s *memberState) touch() {
	if r := s.roster; !s.touched && r.sole == nil {
		s.touched, r.touched = true, append(r.touched, s)
	}
}

func (s *memberState) work() {
	r := s.roster
	if !r.cfg.Line.Stopped() {
		if s.state != In || !s.present() {
			s.change()
		}
		if s.member != nil {
			s.member.Work()
		}
		if s.state == Leaving { // it may just have finished
			s.change()
		}
	}
	s.touched = false
	var waiting, busy int
	if m := s.member; m != nil {
		if r.cfg.Books.LimitsHeldBytes() {
			r.cfg.Books.Holds(m.Payload())
		}
		if waiting, busy = m.Waiting(), m.Busy(); m.HasJob() {
			r.writing = append(r.writing, m)
		} else if s.state == Gone && m.Empty() {
			s.member = nil
		}
	}
	r.waiting, r.busy = r.waiting+waiting-s.waiting, r.busy+busy-s.busy
	s.waiting, s.busy = waiting, busy
	if r.sole == nil {
		s.count()
		if r.Program == nil {
			r.cfg.Books.Members.Measure(s.index, busy, s.state == In && waiting+busy == 0 && !s.paused())
		}
	}
}

// count keeps up the numbers of members. One is paid for from when it is asked for until it has gone.
func (s *memberState) count() {
	r, paid, ready := s.roster, 1, s.readiness()
	if !s.wanted && s.state == Gone {
		paid = 0
	}
	if paid != s.paid || ready != s.ready {
		r.paid, r.ready, s.paid, s.ready = r.paid+paid-s.paid, r.ready+ready-s.ready, paid, ready
		r.cfg.Books.Members.Count(s.index, r.paid, r.ready)
	}
}

// GraceOver is the cause of loss of what a member had not finished when its grace ran out.
const GraceOver = "killed when its grace ran out"

// allow starts the grace of a member that is to leave.
func (s *memberState) allow(grace time.Duration) {
	r := s.roster
	if given := r.declared.Grace; given != nil {
		grace = *given
	} else if grace == 0 {
		return
	}
	if !s.grace.Armed() && (s.state == In || s.state == Leaving) {
		s.grace = timeline.Timer{Rank: timeline.Timeout, Ring: func() {
			what := fmt.Sprintf("member %d was killed, when its grace of %v ran out", s.ordinal, grace)
			r.cfg.Books.Incidents.Add(report.Killed, r.cfg.Line.At, 0, what)
			r.Kill(s.index, GraceOver)()
			s.Wake()
		}}
		r.cfg.Line.Set(&s.grace, r.cfg.Line.At+grace)
	}
}

// present reports whether the member should be in. A sole member's absence is the bus's to keep.
func (s *memberState) present() bool {
	return s.wanted && s.crashes == 0 && !s.startUp.Armed() && (s.absences == 0 || s.roster.sole != nil)
}

// change takes a member through as many states as it can pass now.
func (s *memberState) change() {
	r := s.roster
	if s.state == In {
		s.state = Leaving
		if r.Backlog.Withdraw(s.index); r.declared.Consume.Ack != scenario.AckBefore {
			s.member.Recall()
		}
	}
	if s.state == Leaving {
		if r.Backlog.Held(s.index) > 0 {
			return
		}
		r.Backlog.Leave(s.index)
	}
	r.cfg.Line.Cancel(&s.grace)
	switch {
	case s.present():
		s.join()
	case s.wanted:
		s.state = Starting
	default:
		s.state = Gone
	}
}

func (s *memberState) join() {
	if s.member == nil {
		if err := s.create(); err != nil {
			panic("roster: a member that was made once could not be made again: " + err.Error())
		}
	}
	s.state, s.roster.due = In, s.roster.deploy != nil
	s.member.Rejoin()
	s.roster.Backlog.Join(s.index)
}

// Settle implements member.Owner. The backlog has its say before the books are told.
func (s *memberState) Settle(l *lease.Lease, ending lease.Ending) {
	r := s.roster
	if !r.Backlog.Settle(s.index, l, ending.Outcome) {
		ending.Outcome = ledger.Returned
	}
	if r.cfg.Books.Ended(l, ending) {
		r.cfg.Books.Members.Credit(s.index)
	}
}

// Repeats implements member.Owner.
func (s *memberState) Repeats(deliveries int) bool { return s.roster.Backlog.Repeats(deliveries) }

// Wake implements member.Owner.
func (s *memberState) Wake() {
	s.touch()
	s.roster.cfg.Wake()
}
