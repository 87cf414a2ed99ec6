// Package subscription is the bus's side of a subscriber, as a state machine on a
// timeline. It owns the ledger and the gauges, decides what is let in, and leases each
// event to a member. It reads no clock, starts no goroutine and takes no lock, so the
// two drivers cannot disagree about a rule.
package subscription

import (
	"math/big"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/group"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config is what a driver decides about a subscription.
type Config struct {
	Log        *schedule.Log
	Subscriber int // in Plan.Subscribers
	Line       *timeline.Timeline
	Observer   Observer
	Stage      Stage            // nil unless a class is from this subscriber
	Resource   *member.Resource // nil unless it uses one
	Clerk      Clerk            // may be nil

	OutsideBus bool                // not the built-in one
	Envelopes  *schedule.Envelopes // then, what its events should be
	Broker     group.Broker        // and, with consume, the way to it

	// As a member's.
	Socket, Linked bool
	Calls          *member.Calls
	Store          func(*member.Member, member.Job)
}

// Stage publishes the events that follow a subscriber's.
type Stage interface {
	// Ended is told once of each event that could have been owed.
	Ended(m schedule.Message, completed bool)

	// Publish is told of every completion, and releases the worker when all is sent.
	Publish(completed []schedule.Message, worker Sender)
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
	cfg       Config
	plan      *schedule.Plan
	line      *timeline.Timeline
	declared  *scenario.Copy
	reception *schedule.Reception
	guarantee scenario.Guarantee
	classes   []class

	seats []*seat // one, unless it has consume
	sharing
	admission admission
	ledger    *ledger.Ledger
	gauges    *gauges
	history   history
	mode      mode
	journal   journal

	poisons    []*poison
	effects    []big.Int // a bit for each ID, by stream
	repeats    uint32
	publishing int          // workers that wait for the bus
	admitted   member.Lease // lent to a seat, so that completing at once allocates nothing
}

// class is what a subscription does differently for one class.
type class struct {
	state, durable, byPublisher, resent bool
}

// New returns a subscription at the start of its run.
func New(cfg Config) (*Subscription, error) {
	plan := cfg.Log.Plan
	s := &Subscription{cfg: cfg, plan: plan, line: cfg.Line, declared: &plan.Subscribers[cfg.Subscriber], reception: &plan.Receptions[cfg.Subscriber]}
	s.guarantee = plan.Scenario.GuaranteeOf(s.declared.Subscriber)
	for _, c := range plan.Classes {
		p := s.declared.Policy[c.Name]
		s.classes = append(s.classes, class{c.Kind == scenario.State, p.Use == scenario.Durable, p.Admit == scenario.ByPublisher, c.Resend != nil})
	}
	for _, f := range s.declared.Faults {
		if f.Poison > 0 {
			s.poisons = append(s.poisons, &poison{f, map[schedule.Ref]bool{}})
		}
	}
	if c := s.declared.Consume; c != nil && c.Kind == scenario.Log {
		s.partitioner = plan.NewPartitioner(c.Partitions, cfg.OutsideBus)
	}
	s.gauges = newGauges(plan, *s.declared)
	s.openLedger()
	if err := s.openSeats(); err != nil {
		return nil, err
	}
	s.openAdmission()
	s.openMode()
	s.startHistory()
	s.share()
	s.openJournal()
	return s, nil
}

func (s *Subscription) openSeats() error {
	if s.declared.Consume == nil {
		return s.addSeat(s.reception.Ordinal)
	}
	for seat := range s.plan.Seats(s.cfg.Subscriber) {
		if err := s.addSeat(seat + 1); err != nil {
			return err
		}
		s.seats[seat].scheduleAbsences()
	}
	s.openGroup()
	return nil
}

// Name returns the subscriber's name.
func (s *Subscription) Name() string { return s.declared.Name }

// Member returns the member in a seat, counting from 0.
func (s *Subscription) Member(seat int) *member.Member { return s.seats[seat].member }

// Members yields them all.
func (s *Subscription) Members(yield func(*member.Member) bool) {
	for _, st := range s.seats {
		if !yield(st.member) {
			return
		}
	}
}

// timer makes a timer after whose step the subscription dispatches.
func (s *Subscription) timer(rank timeline.Rank, step func()) timeline.Timer {
	return timeline.Timer{Rank: rank, Ring: func() {
		s.directly(step)
		s.dispatch()
	}}
}

// dispatch moves whatever can move at this instant.
func (s *Subscription) dispatch() {
	if s.group != nil {
		s.share()
		s.measureLevels(s.line.At)
		return
	}
	m := s.seats[0].member
	for !s.line.Stopped() && (m.Work() || s.admission.blocks && s.admitBlocked()) {
	}
	m.StartJob()
	if s.waiting, s.busy = m.Waiting(), m.Busy(); s.admission.blocks {
		s.measureLevels(s.line.At)
	} else {
		s.setLevels(s.line.At, int64(s.waiting))
	}
}

func (s *Subscription) setLevels(at time.Duration, backlog int64) {
	if s.journal.open {
		n := s.note(levelled)
		n.at, n.queue, n.busy = at, uint32(backlog), uint32(s.busy)
	} else {
		s.gauges.levels(at, backlog, s.busy)
	}
}

func (s *Subscription) measureLevels(at time.Duration) {
	backlog := s.backlog()
	s.setLevels(at, backlog)
	if senders := int64(s.admission.senders()); senders > 0 || s.gauges.holding.Value() > 0 {
		s.gauges.holding.Set(at, min(1, senders))
		s.gauges.phase.senders = max(s.gauges.phase.senders, senders)
	}
	if s.group != nil {
		s.gauges.backlogged.Set(at, min(1, backlog))
	}
}

// backlog is the queue that is reported. A subscriber with no queue of the lab's
// has its backlog in the bus, where it shows as events that are due and unseen.
func (s *Subscription) backlog() int64 {
	switch {
	case s.model != nil:
		return int64(s.waiting + s.model.Waiting())
	case s.admission.rendezvous || s.outside != nil:
		return int64(s.waiting+s.admission.blocked.Len()) + s.ledger.Unseen(s.line.At) + s.ledger.InBus()
	}
	return int64(s.waiting)
}

// Idle reports whether the subscriber has no work.
func (s *Subscription) Idle() bool {
	return s.waiting+s.busy+s.admission.blocked.Len() == 0 && (s.model == nil || s.model.Waiting() == 0) &&
		!slices.ContainsFunc(s.seats, func(st *seat) bool { return !st.member.Idle() })
}

// Excused reports whether the scenario itself explains why nothing is moving.
func (s *Subscription) Excused() bool {
	return s.admission.patience.Armed() || s.model != nil && s.model.Waiting() > 0 && s.busy == 0 || s.outside != nil && s.outside.Excused() ||
		slices.ContainsFunc(s.seats, func(st *seat) bool { return st.member.Excused() || st.member.ConnectionStall(s.line.Now) > 0 })
}

// LastMoved returns when an event last arrived or ended, or a fault or a write did.
func (s *Subscription) LastMoved() time.Duration {
	moved := s.history.lastMoved
	for m := range s.Members {
		moved = max(moved, m.LastMoved())
	}
	return moved
}

// Seen returns how many events of the load need not be waited for. While the subscriber
// has work, which keeps the run going anyway, it may say none.
func (s *Subscription) Seen() int64 {
	if s.journal.open && s.busy > 0 {
		return 0
	}
	s.catchUp()
	return s.ledger.Seen(s.line.Now)
}

// Outstanding returns the first published IDs that have no outcome.
func (s *Subscription) Outstanding(published uint32) []report.Range {
	s.catchUp()
	return s.ledger.Outstanding(published)
}

// Stop is called once the timeline has stopped, and lets every sender go. What
// arrives or is still in hand afterwards is pending. A driver with a real store goes
// on running its jobs, and then calls Close.
func (s *Subscription) Stop() {
	s.catchUp()
	s.journal.open = false
	for send := range s.admission.blocked.Iter() {
		send.sender.Release()
	}
	if caller := s.admission.caller; caller != nil {
		caller.Release()
	}
	s.history.receiving = s.admission.senders() > 0 || s.Excused()
	s.history.quietSince = s.history.lastMoved
	for m := range s.Members {
		m.Stop()
	}
}
