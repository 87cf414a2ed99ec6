// Package roster is a subscriber's members. It makes each when it is wanted, takes it in and
// out of its backlog, and frees it when it has gone.
//
// Phases, faults, deploys and the autoscaler ask it for the same few things: Start, Stop, Kill
// and Pause. Each only says what is wanted, and Work brings that about.
package roster

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config says whose members to keep, and what they work with.
type Config struct {
	Plan       *schedule.Plan
	Subscriber int // in Plan.Subscribers
	Line       *timeline.Timeline
	Books      *books.Books
	Equipment  member.Equipment
	Socket     bool   // a stall of the connection is for the bus to impose
	Wake       func() // asks for Work to be called
}

// Program is a backlog whose members are real processes, which the roster's own only stand for.
type Program interface {
	// Impose brings a fault about, and returns nil if the roster must act on it too.
	Impose(member int, f scenario.Fault) (over func())
}

// Roster knows each member by an index, from 0. One that is made later may have the same.
type Roster struct {
	// These must be set before the first call of Work.
	Backlog backlog.Backlog
	Program Program // the same, if it is one

	cfg      Config
	declared *scenario.Copy
	settings member.Settings
	members  []memberState
	replicas

	controller *control.Controller // nil if the members' policies are always in force
	sweeping   timeline.Timer

	sole          *memberState   // of a subscriber without consume
	touched       []*memberState // since they last worked
	writing       []*member.Member
	waiting, busy int // over all members
	paid, ready   int // members
}

// New returns the members that the first phase wants. They join at the first call of Work.
func New(cfg Config) (*Roster, error) {
	r := &Roster{cfg: cfg, declared: &cfg.Plan.Subscribers[cfg.Subscriber], members: make([]memberState, cfg.Plan.MostMembers(cfg.Subscriber))}
	if r.declared.Consume == nil {
		r.sole = &r.members[0]
	}
	for i := range r.members {
		r.members[i] = memberState{roster: r, index: i, ordinal: i + cfg.Plan.Receptions[cfg.Subscriber].Ordinal}
		r.members[i].scheduleFaults()
	}
	r.sweeping = timeline.Timer{Rank: timeline.Boundary, Ring: func() {
		r.sweep()
		cfg.Wake()
	}}
	r.resetMode()
	r.EnterPhase(0)
	r.scheduleDeploys()
	if r.declared.Autoscale != nil {
		r.want(r.declared.Members, 0)
		r.startAutoscaler()
	}
	return r, r.members[0].create() // which shows that any can be made
}

// EnterPhase takes on a phase's settings, and its number of members.
func (r *Roster) EnterPhase(phase int) {
	r.settings = member.SettingsOf(r.cfg.Plan, r.cfg.Subscriber, phase)
	for m := range r.Members {
		m.Apply(r.settings)
	}
	if r.declared.Autoscale == nil {
		r.want(max(1, r.cfg.Plan.Phases[phase].Settings.Subscribers[r.declared.Index].Members), 0)
	}
}

// Start has a member join, once it has started up and no fault keeps it out. The first members have started up already.
func (r *Roster) Start(index int) {
	s, line := &r.members[index], r.cfg.Line
	if r.asked++; s.state == In {
		line.Cancel(&s.grace) // it was told to stop only this instant
	}
	s.wanted, s.born = true, r.asked
	if s.touch(); r.declared.StartUp > 0 && r.Backlog != nil {
		s.startUp = timeline.Timer{Rank: timeline.FaultEnd, Ring: s.Wake}
		line.Set(&s.startUp, line.At+r.declared.StartUp)
		if r.Program != nil && s.state != Leaving {
			r.Backlog.Join(index) // now, since its start-up is real
		}
	}
}

// Stop has a member hand back what it has not begun, finish the rest, and leave. It is killed
// if that takes longer than the scenario's grace or else than this one, unless this is zero.
func (r *Roster) Stop(index int, grace time.Duration) {
	s := &r.members[index]
	if r.Program != nil && s.startUp.Armed() && s.state != Leaving {
		r.Backlog.Withdraw(index)
	}
	r.cfg.Line.Cancel(&s.startUp)
	s.wanted = false
	s.allow(grace)
	s.touch()
}

// Kill crashes a member, which drops what it holds with this cause. It stays down until restart is called.
func (r *Roster) Kill(index int, cause string) (restart func()) {
	s := &r.members[index]
	s.crashes++
	if s.state == In || s.state == Leaving {
		s.state = Gone
		r.cfg.Line.Cancel(&s.grace)
		r.Backlog.Crash(index)
	}
	if s.touch(); s.member != nil {
		s.member.Crash(cause)
		r.modeAfterCrash(s.member)
	}
	return func() { s.crashes--; s.resume() }
}

// Pause stalls a member. Resume must be called at that instant.
func (r *Roster) Pause(index int, until time.Duration) (resume func()) {
	s := &r.members[index]
	s.stalls, s.stalledUntil = s.stalls+1, max(s.stalledUntil, until)
	if s.touch(); s.member != nil {
		s.member.Pause(until)
	}
	return func() { s.stalls--; s.resume() }
}

// Wake has the roster look again at a member of which the backlog has news.
func (r *Roster) Wake(index int) { r.members[index].Wake() }

// Offer gives a lease to a member that is in.
func (r *Roster) Offer(index int, l *lease.Lease) {
	r.members[index].member.Offer(l)
	r.members[index].touch()
}

// Work lets the members come, go and work. It looks only at those to which something has
// happened, or at a sole one, whose mailbox the backlog reaches into.
func (r *Roster) Work() {
	if r.sole != nil {
		r.sole.work()
	}
	for i := 0; i < len(r.touched); i++ {
		for r.touched[i].work(); r.due && i == len(r.touched)-1; {
			r.roll()
		}
	}
	r.touched = r.touched[:0]
}

// Commit starts the members' stores on their jobs. It is called when an instant's moves are
// over, so that those share one write.
func (r *Roster) Commit() {
	for _, m := range r.writing {
		m.StartJob()
	}
	r.writing = r.writing[:0]
}

// CheckStores has every store read back.
func (r *Roster) CheckStores() {
	for i := range r.members {
		if s := &r.members[i]; s.member != nil {
			s.member.CheckStore()
			s.touch()
		}
	}
}

// State returns where a member stands.
func (r *Roster) State(index int) State { return r.members[index].state }

// Member returns a member, or nil if it has yet to be made or has been freed.
func (r *Roster) Member(index int) *member.Member { return r.members[index].member }

// Members yields those that exist.
func (r *Roster) Members(yield func(*member.Member) bool) {
	for i := range r.members {
		if m := r.members[i].member; m != nil && !yield(m) {
			return
		}
	}
}

// Settings returns those of the present phase.
func (r *Roster) Settings() member.Settings { return r.settings }

// Workers returns how many are wanted of all the members together.
func (r *Roster) Workers() int { return r.settings.Workers * max(1, r.wanted) }

// Waiting returns how many events the members have and no worker has, and Busy how many workers have some.
func (r *Roster) Waiting() int { return r.waiting }
func (r *Roster) Busy() int    { return r.busy }

// Idle reports whether no member has work.
func (r *Roster) Idle() bool {
	if r.waiting+r.busy > 0 {
		return false
	}
	for m := range r.Members {
		if !m.Idle() {
			return false
		}
	}
	return true
}

// Excused reports whether a fault or a member's timer explains why nothing is moving.
func (r *Roster) Excused() bool {
	return slices.ContainsFunc(r.members, func(s memberState) bool {
		return s.paused() || s.absences > 0 || s.startUp.Armed() || r.ConnectionStall(s.index, r.cfg.Line.Now) > 0 || s.member != nil && s.member.Excused()
	})
}
