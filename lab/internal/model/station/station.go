// Package station is one subscriber as a state machine: its buffer, mailbox,
// controller, workers, faults and books. It reads no clock, starts no goroutine and
// takes no lock. A driver hands it the time, and every rule lives here, so that the
// two drivers cannot disagree about one.
//
// A station keeps two times. Work is paced by the instant at which each step was
// scheduled, so that a late timer costs no capacity. Ages are measured at the instant
// the driver says it is, so that the same lateness is not hidden.
package station

import (
	"math/rand/v2"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config is what a driver decides about a station.
type Config struct {
	Log      *schedule.Log // the station is one of its readers, unless it is Bare
	Member   int           // in Plan.Members
	Observer Observer

	OutsideBus bool // not the built-in one
	Socket     bool // the bus asks ConnectionStall before it reads
	Handler    bool // the driver runs a user's handler, through Begin and Finish
	Store      bool // the driver has a real store, and runs NextJob
	Bare       bool // no ledger and no meters: the control of the overhead benchmark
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

// Station is one subscriber. The times given to its methods must not decrease.
type Station struct {
	cfg     Config
	plan    *schedule.Plan
	member  scenario.Member
	classes []class

	at, now time.Duration // the scheduled instant, and the observed one
	alarms  alarms
	stopped bool

	queue      *mailbox
	controller *control.Controller
	ledger     *ledger.Ledger
	gauges     *gauges

	door    door
	crew    crew
	faults  faults
	vault   vault
	history history

	serviceRandom, failureRandom *rand.Rand
}

// New returns a station at the start of its run.
func New(cfg Config) (*Station, error) {
	plan := cfg.Log.Plan
	s := &Station{
		cfg: cfg, plan: plan, member: plan.Members[cfg.Member],
		serviceRandom: plan.Random(schedule.ServiceStream, cfg.Member),
		failureRandom: plan.Random(schedule.FailureStream, cfg.Member),
	}
	if err := s.openMailbox(); err != nil {
		return nil, err
	}
	s.openDoor()
	s.hireCrew()
	s.scheduleFaults()
	s.openVault()
	if !cfg.Bare {
		s.ledger = ledger.New(cfg.Log, s.member.Name)
		s.gauges = newGauges(plan, s.member)
		s.startHistory()
	}
	return s, nil
}

// Name returns the subscriber's name.
func (s *Station) Name() string { return s.member.Name }

// Next returns when the station next has something to do by itself.
func (s *Station) Next() time.Duration {
	if s.stopped {
		return never
	}
	return s.alarms.next()
}

// Advance does everything that is scheduled up to and including now.
func (s *Station) Advance(now time.Duration) {
	s.now = now
	for s.Next() <= now {
		due := s.alarms.pop()
		s.at = due.at
		due.ring()
		s.dispatch()
	}
	s.at = now
}

// Idle reports whether the station has no work, for its workers or its store.
func (s *Station) Idle() bool {
	return s.waiting() == 0 && s.crew.busy == 0 && len(s.door.line) == 0 && s.vault.idle()
}

// Excused reports whether the scenario itself explains why nothing is moving.
func (s *Station) Excused(now time.Duration) bool {
	return s.paused() || s.ConnectionStall(now) > 0 || s.crew.backingOff > 0 ||
		s.crew.busy > 0 && !s.cfg.Handler || s.crew.batchDue.armed() || s.door.patience.armed()
}

// LastMoved returns when an event last arrived or ended, or a fault or a write did.
func (s *Station) LastMoved() time.Duration { return s.history.lastMoved }

// Seen returns how many events have been delivered or declared lost.
func (s *Station) Seen() int64 { return s.ledger.Seen() }

// Outstanding returns the first published IDs that have no outcome.
func (s *Station) Outstanding(published uint32) []report.Range {
	return s.ledger.Outstanding(published)
}

// Stop ends the handling. What arrives or is still in hand afterwards is pending.
// A driver with a real store goes on running its jobs, and then calls Close.
func (s *Station) Stop() {
	s.stopped = true
	s.queue.RetryRemovals()
	s.flushModelStore()
}

// waiting is the number of events that the subscriber has and no worker has.
func (s *Station) waiting() int {
	return s.queue.Len() + len(s.crew.redo) + s.crew.backingOff + len(s.vault.early)
}

// backlog is the queue that is reported. A subscriber with no queue of the lab's
// has its backlog in the bus, where it shows as events that are due and unseen.
func (s *Station) backlog() int64 {
	if s.door.rendezvous {
		return int64(s.waiting()+len(s.door.line)) + s.ledger.Unseen(s.at)
	}
	return int64(s.waiting())
}
