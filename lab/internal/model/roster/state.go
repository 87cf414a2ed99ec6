package roster

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// State is where a member stands with its backlog.
type State uint8

const (
	Gone     State = iota
	Starting       // it is wanted, and a crash or an absence keeps it out
	In
	Leaving // once it has finished what it has begun
)

// memberState is what the roster keeps under one index, whether or not there is a member. It is the member's Owner.
type memberState struct {
	roster         *Roster
	index, ordinal int
	member         *member.Member
	random         *member.Random

	state           State
	wanted, away    bool
	touched         bool
	stalls, crashes int // under way
	stalledUntil    time.Duration
	waiting, busy   int // as the roster has counted them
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
	if c := r.declared.Consume; c != nil && c.Kind == scenario.Log {
		cfg.Partition = func(l *lease.Lease) int { return r.Backlog.(backlog.Partitioned).Partition(s.index, l) }
	}
	if s.member, err = member.New(cfg); err != nil {
		return err
	}
	if s.member.Apply(r.settings); s.paused() {
		s.member.Pause(s.stalledUntil)
	}
	r.mode.impose(s.member)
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
		if s.comeOrGo(); s.member != nil {
			s.member.Work()
		}
		s.comeOrGo()
	}
	s.touched = false
	var waiting, busy int
	if m := s.member; m != nil {
		if waiting, busy = m.Waiting(), m.Busy(); m.HasJob() {
			r.writing = append(r.writing, m)
		} else if s.state == Gone && m.Empty() {
			s.member = nil
		}
	}
	r.waiting, r.busy = r.waiting+waiting-s.waiting, r.busy+busy-s.busy
	s.waiting, s.busy = waiting, busy
	r.cfg.Books.MeasureMember(s.index, busy, s.state == In && waiting+busy == 0 && !s.paused())
}

// present reports whether the member should be in. A sole member's absence is the bus's to keep.
func (s *memberState) present() bool {
	return s.wanted && s.crashes == 0 && (!s.away || s.roster.sole != nil)
}

func (s *memberState) comeOrGo() {
	if s.state != In || !s.present() {
		s.change()
	}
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
	s.state = In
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
		r.cfg.Books.Credit(s.index)
	}
}

// Repeats implements member.Owner.
func (s *memberState) Repeats(deliveries int) bool { return s.roster.Backlog.Repeats(deliveries) }

// Wake implements member.Owner.
func (s *memberState) Wake() {
	s.touch()
	s.roster.cfg.Wake()
}
