// Package subscription is the bus's side of a subscriber, as a state machine on a
// timeline. It owns the ledger and the gauges, decides what is let in, and leases each
// event to a member. It reads no clock, starts no goroutine and takes no lock, so the
// two drivers cannot disagree about a rule.
package subscription

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config is what a driver decides about a subscription.
type Config struct {
	Log        *schedule.Log // the subscription is one of its readers
	Subscriber int           // in Plan.Subscribers
	Line       *timeline.Timeline
	Observer   Observer

	OutsideBus bool             // not the built-in one
	Socket     bool             // the bus asks ConnectionStall before it reads
	Calls      *member.Calls    // as a member's
	Store      func(member.Job) // likewise
}

// Observer is told of a run's course as it goes. It must not block.
type Observer interface {
	PhaseStarted(phase int) // len(Plan.Phases) for the final drain
	WindowClosed(subscriber string, window schedule.Window, sample report.Sample)
	AlertRaised(report.Alert)
	ModeChanged(report.Transition)
}

// PassWindow returns the window after w, and announces the phase if it starts one.
func PassWindow(plan *schedule.Plan, w schedule.Window, observer Observer) schedule.Window {
	next := plan.After(w)
	if next.Phase != w.Phase {
		observer.PhaseStarted(next.Phase)
	}
	return next
}

// Subscription is one subscriber. Its driver advances the timeline before each call.
type Subscription struct {
	cfg      Config
	plan     *schedule.Plan
	line     *timeline.Timeline
	declared *scenario.Member
	classes  []class

	member    *member.Member
	admission admission
	ledger    *ledger.Ledger
	gauges    *gauges
	history   history
	mode      mode
}

// class is what a subscription does differently for one class.
type class struct {
	state, durable, byPublisher bool
}

// New returns a subscription at the start of its run.
func New(cfg Config) (_ *Subscription, err error) {
	plan := cfg.Log.Plan
	s := &Subscription{cfg: cfg, plan: plan, line: cfg.Line, declared: &plan.Subscribers[cfg.Subscriber]}
	for _, c := range plan.Classes {
		p := s.declared.Policy[c.Name]
		s.classes = append(s.classes, class{c.Kind == scenario.State, p.Use == scenario.Durable, p.Admit == scenario.ByPublisher})
	}
	s.ledger, s.gauges = ledger.New(cfg.Log, s.declared.Name), newGauges(plan, *s.declared)
	s.member, err = member.New(member.Config{
		Plan: plan, Subscriber: cfg.Subscriber, Line: cfg.Line, Owner: accounting{s}, Census: s.gauges.census,
		Calls: cfg.Calls, Store: cfg.Store, Socket: cfg.Socket,
	})
	if err != nil {
		return nil, err
	}
	s.openAdmission()
	s.openMode()
	s.startHistory()
	return s, nil
}

// Name returns the subscriber's name.
func (s *Subscription) Name() string { return s.declared.Name }

// Member returns the member that handles the events.
func (s *Subscription) Member() *member.Member { return s.member }

// timer makes a timer after whose step the subscription dispatches.
func (s *Subscription) timer(rank timeline.Rank, step func()) timeline.Timer {
	return timeline.Timer{Rank: rank, Ring: func() {
		step()
		s.dispatch()
	}}
}

// dispatch moves whatever can move at this instant.
func (s *Subscription) dispatch() {
	for !s.line.Stopped() && (s.member.Work() || s.admitBlocked()) {
	}
	s.member.StartJob()
	s.gauges.levels(s.line.At, s.backlog(), s.member.Busy())
}

// backlog is the queue that is reported. A subscriber with no queue of the lab's
// has its backlog in the bus, where it shows as events that are due and unseen.
func (s *Subscription) backlog() int64 {
	if s.admission.rendezvous {
		return int64(s.member.Waiting()+s.admission.blocked.Len()) + s.ledger.Unseen(s.line.At)
	}
	return int64(s.member.Waiting())
}

// Idle reports whether the subscriber has no work.
func (s *Subscription) Idle() bool { return s.member.Idle() && s.admission.blocked.Len() == 0 }

// Excused reports whether the scenario itself explains why nothing is moving.
func (s *Subscription) Excused() bool {
	return s.member.Excused() || s.member.ConnectionStall(s.line.Now) > 0 || s.admission.patience.Armed()
}

// LastMoved returns when an event last arrived or ended, or a fault or a write did.
func (s *Subscription) LastMoved() time.Duration {
	return max(s.history.lastMoved, s.member.LastMoved())
}

// Seen returns how many events have been delivered or declared lost.
func (s *Subscription) Seen() int64 { return s.ledger.Seen() }

// Outstanding returns the first published IDs that have no outcome.
func (s *Subscription) Outstanding(published uint32) []report.Range {
	return s.ledger.Outstanding(published)
}

// Stop is called once the timeline has stopped, and lets every sender go. What
// arrives or is still in hand afterwards is pending. A driver with a real store goes
// on running its jobs, and then calls Close.
func (s *Subscription) Stop() {
	for send := range s.admission.blocked.Iter() {
		send.sender.Release()
	}
	s.member.Stop()
}
