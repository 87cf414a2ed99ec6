// Package subscription wires one subscriber together, as a state machine on a timeline:
//
//	senders ──> backlog ══ lease ══> roster of members ──> handler
//	               │                        │
//	               └──────> books <─────────┘
//
// It reads no clock, starts no goroutine and takes no lock, so the two drivers cannot
// disagree about a rule.
package subscription

import (
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/receipts"
	"github.com/pressurelab/pressurelab/lab/internal/model/roster"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/model/waits"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config is what a driver and a system decide about a subscription.
type Config struct {
	books.Config
	member.Equipment
	Client    backlog.Client     // the way to an outside bus, with consume
	Processes receipts.Processes // nil unless its members are a user's program
	Socket    bool               // a stall of the connection is for the bus to impose
}

// Subscription is one subscriber. Its driver advances the timeline before each call of it or its parts.
type Subscription struct {
	Books     *books.Books
	Admission *backlog.Admission
	Backlog   backlog.Backlog
	Broker    *backlog.Broker   // the same, if it is one
	Receipts  *receipts.Backlog // likewise
	Roster    *roster.Roster

	plan     *schedule.Plan
	line     *timeline.Timeline
	declared *scenario.Copy
	direct   []bool // by class: it skips the bus on its way here
	boundary timeline.Timer
	arriving lease.Lease // so that an arrival allocates nothing
}

// New returns a subscription at the start of its run.
func New(cfg Config) (_ *Subscription, err error) {
	plan := cfg.Log.Plan
	s := &Subscription{plan: plan, line: cfg.Line, declared: &plan.Subscribers[cfg.Subscriber]}
	cfg.Explain = s.explain
	s.Books = books.New(cfg.Config)
	for _, class := range plan.Classes {
		s.direct = append(s.direct, s.declared.Policy[class.Name].Admit == scenario.ByPublisher && cfg.Processes == nil)
	}
	members := roster.Config{Plan: plan, Subscriber: cfg.Subscriber, Line: s.line, Books: s.Books, Equipment: cfg.Equipment, Socket: cfg.Socket, Wake: s.dispatch}
	if s.Roster, err = roster.New(members); err != nil {
		return nil, err
	}
	s.openBacklog(cfg, members)
	s.boundary = timeline.Timer{Rank: timeline.Boundary, Ring: func() {
		s.closeWindow()
		s.dispatch()
	}}
	s.line.Set(&s.boundary, s.Books.Window().End)
	s.dispatch()
	return s, nil
}

func (s *Subscription) openBacklog(cfg Config, members roster.Config) {
	own := backlog.Config{Plan: s.plan, MostMembers: s.plan.MostMembers(cfg.Subscriber), Line: s.line, Books: s.Books, Offer: s.Roster.Offer, Wake: s.dispatch}
	if s.declared.Consume != nil {
		own.Consume = *s.declared.Consume
	}
	switch {
	case s.declared.Consume == nil:
		s.Backlog = backlog.NewPush(own, s.Roster.Member(0), s.pace(cfg))
	case cfg.Processes != nil:
		s.Receipts = receipts.New(members, s.Roster, cfg.Processes)
		s.Backlog, s.Roster.Program = s.Receipts, s.Receipts
	case cfg.OutsideBus:
		s.Broker = backlog.NewBroker(own, cfg.Client)
		s.Backlog = s.Broker
	case own.Kind == scenario.Log:
		s.Backlog = backlog.NewLog(own)
	default:
		s.Backlog = backlog.NewQueue(own)
	}
	s.Roster.Backlog, s.Admission = s.Backlog, backlog.NewAdmission(own, s.Backlog, s.declared.Buffer)
}

// pace has a subscriber without a mailbox leave its backlog in an outside bus.
func (s *Subscription) pace(cfg Config) backlog.Pace {
	switch d := s.declared; {
	case d.Bound != nil && d.Bound.WhenFull == scenario.Wait:
		return backlog.Bounded
	case !cfg.OutsideBus || d.HasMailbox():
		return backlog.Always
	case s.plan.MostWorkers(cfg.Subscriber) == 1 && d.Batch == nil && (d.Link == nil || cfg.Linked):
		return backlog.Callback
	}
	return backlog.Rendezvous
}

// Name returns the subscriber's name.
func (s *Subscription) Name() string { return s.declared.Name }

// AdmitsFromPublisher reports whether a class skips the bus on its way here.
func (s *Subscription) AdmitsFromPublisher(class uint8) bool { return s.direct[class] }

// Arrive takes a delivery, and reports whether its sender must wait. If so, the
// sender is released once, perhaps before Arrive returns.
func (s *Subscription) Arrive(m *schedule.Message, sender backlog.Sender) (blocked bool) {
	if s.arriving = (lease.Lease{Message: *m}); s.Books.Arrived(&s.arriving) {
		blocked = s.Admission.Admit(&s.arriving, sender, s.direct[m.Class])
		s.dispatch()
	}
	return blocked
}

// Deliver is Arrive for an event from an outside bus. It has lapsed if it comes long after its subscription was ended.
func (s *Subscription) Deliver(e *bus.Event, lapsed bool, sender backlog.Sender) (blocked bool) {
	m, ours := s.Books.Bus.Identify(e, lapsed)
	return ours && s.Arrive(&m, sender)
}

// dispatch moves whatever can move at this instant.
func (s *Subscription) dispatch() {
	for s.Roster.Work(); !s.line.Stopped() && (s.Backlog.Lend() || s.Admission.Unblock()); {
		s.Roster.Work()
	}
	s.Roster.Commit()
	s.Books.Measure(books.Levels{Waiting: s.waiting(), Busy: s.busy(), Senders: s.Admission.Senders()})
}

func (s *Subscription) busy() int {
	if s.Receipts != nil {
		return s.Receipts.Busy()
	}
	return s.Roster.Busy()
}

func (s *Subscription) waiting() int {
	return s.Admission.Waiting() + s.Backlog.Waiting() + s.Roster.Waiting()
}

func (s *Subscription) explain(look *waits.Look) {
	s.Backlog.Explain(look)
	s.Roster.Explain(look)
}

func (s *Subscription) closeWindow() {
	closed := s.Books.Window()
	measured := s.Books.CloseWindow(s.inventory())
	next, last := s.Books.Window(), len(s.plan.Phases)-1
	s.line.Set(&s.boundary, next.End)
	if next.Phase != closed.Phase {
		if s.Roster.CheckStores(); next.Phase <= last {
			s.Roster.EnterPhase(next.Phase)
		}
	}
	s.Roster.Observe(measured, *s.plan.Phases[min(next.Phase, last)].Control && s.Receipts == nil)
}

func (s *Subscription) inventory() books.Inventory {
	inventory := books.Inventory{Working: !s.Idle(), Workers: s.Roster.Workers(), Holdings: s.holdings}
	for m := range s.Roster.Members {
		inventory.MailboxBytes += m.Bytes()
	}
	return inventory
}

func (s *Subscription) holdings(visit func(lease.Holding)) {
	s.Admission.Each(func(m schedule.Message) { visit(lease.Holding{Message: m, Place: lease.WithSender}) })
	s.Backlog.Each(func(m schedule.Message) { visit(lease.Holding{Message: m, Place: lease.InQueue}) })
	for m := range s.Roster.Members {
		m.Each(visit)
	}
}

// Outage records that the subscriber was cut off from its bus or its store, until over is called.
func (s *Subscription) Outage(kind report.IncidentKind, why string) (over func()) {
	if s.Broker != nil && !s.line.Stopped() {
		s.Broker.Disconnected()
	}
	return s.Books.Incidents.Begin(kind, why)
}

// Idle reports whether the subscriber has no work.
func (s *Subscription) Idle() bool { return s.waiting()+s.Admission.Senders() == 0 && s.Roster.Idle() }

// Excused reports whether the scenario itself explains why nothing is moving.
func (s *Subscription) Excused() bool {
	return s.Admission.Excused() || s.Backlog.Excused() || s.Backlog.Waiting() > 0 && s.Roster.Busy() == 0 || s.Roster.Excused()
}

// Stop is called once the timeline has stopped, and lets every sender go. What
// arrives or is still in hand afterwards is pending. A driver with a real store goes
// on running its jobs, and then calls Close.
func (s *Subscription) Stop() {
	s.Admission.Stop()
	s.Books.Bus.Stop(s.Admission.Senders() > 0 || s.Excused())
	for m := range s.Roster.Members {
		m.Flush()
	}
}

// Close gives every published event of a stopped subscription an outcome.
func (s *Subscription) Close(closing books.Closing) books.Result {
	for s.line.Now = closing.At; s.Books.Window().End < closing.At; {
		s.line.At = s.Books.Window().End
		s.closeWindow()
	}
	return s.Books.Close(closing, s.inventory())
}
