// Package ledger follows every event ID for one subscriber, apart from the
// counters of the thing under test.
//
// An ID is owed, then held once it has arrived, then ended with one outcome. Each
// step is a bit on a page of the schedule, and a page is given up when all its IDs
// have ended, so memory follows the unresolved events. No outcome is worked out by
// subtraction: Close visits each ID that is left.
package ledger

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/cacheline"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config says whose ledger to keep, and who follows it.
type Config struct {
	Log        *schedule.Log // each stream that the subscriber receives is one of its readers
	Subscriber int           // in Plan.Subscribers

	// A patient ledger keeps a dropped event open to the end, since the bus may deliver it again.
	Patient bool

	// Each may be nil.
	Upcoming func([]schedule.Message) // the next few events, all of them owed
	Poisoned func(schedule.Message) bool
	Awaited  func(m schedule.Message, change int64)                  // an owed event is now waited for, or no longer
	Ended    func(m schedule.Message, outcome Outcome, arrived bool) // with Returned if it turned out not to be owed
}

// Ledger follows one subscriber's events.
type Ledger struct {
	Config
	Counts Counts

	plan      *schedule.Plan
	guarantee scenario.Guarantee
	slo       scenario.SLO
	anyOrder  bool      // an older value of a key may take effect after a newer
	repeats   bool      // the bus may have several copies of an event
	streams   []*stream // by stream; nil where nothing is received
	open      []*stream // the others
	classes   []class
	owed      []Owed // by phase; nil if that is just what was published

	held      int64
	arrivals  arrivals
	unsettled map[schedule.Ref]unsettled
	returned  int64 // parked with no outcome in view, so still the bus's to deliver
	declared  declarations
	gaps      []gap
	evidence  evidence
}

type class struct {
	state, resent bool
	superseded    superseded
}

// New opens the ledger of a subscriber.
func New(cfg Config) *Ledger {
	plan := cfg.Log.Plan
	declared, reception := &plan.Subscribers[cfg.Subscriber], &plan.Receptions[cfg.Subscriber]
	l := &Ledger{
		Config: cfg, Counts: newCounts(plan), plan: plan, guarantee: plan.Scenario.GuaranteeOf(declared.Subscriber),
		streams: make([]*stream, len(plan.Streams)), evidence: evidence{plan: plan, subscriber: declared.Name},
	}
	l.slo, l.anyOrder = plan.SLOs[declared.Index], plan.Scenario.ToleratesDisorder(declared.Subscriber)
	l.repeats = declared.Consume != nil || l.guarantee.Delivery == scenario.AtLeastOnce
	for _, index := range reception.Streams {
		l.streams[index] = &stream{
			Ledger: l, index: index, gone: marks{ended: allIDs}, whole: index == 0 && reception.Whole, lanes: newLanes[lane](plan), started: newLanes[uint32](plan),
			served: make([]uint32, len(plan.Classes)), highest: cacheline.Make[uint32](len(plan.Classes)),
		}
		l.open = append(l.open, l.streams[index])
	}
	for i, c := range plan.Classes {
		l.classes = append(l.classes, class{state: c.Kind == scenario.State && reception.Classes[i], resent: c.Resend != nil})
	}
	plain := reception.Whole && len(l.open) == 1
	for range plan.Phases {
		if !plain {
			l.owed = append(l.owed, NewOwed(plan))
		}
	}
	if plain && cfg.Awaited == nil {
		l.arrivals.due = plan.NewDueCounter()
	}
	return l
}

func (l *Ledger) find(m schedule.Message) (*marks, ids) { return l.streams[m.Stream].find(m.ID) }

// Owe says that a stage has completed the event before m.
func (l *Ledger) Owe(m schedule.Message) {
	if marks, id := l.find(m); !marks.ended.has(id) {
		marks.owed |= id
		l.await(m, 1)
	}
}

// NotOwed says that it never will.
func (l *Ledger) NotOwed(m schedule.Message) {
	if marks, id := l.find(m); !marks.ended.has(id) {
		if l.streams[m.Stream].settle(m.ID, marks, id); l.Ended != nil {
			l.Ended(m, Returned, false)
		}
	}
}

// Arrival is what the ledger makes of a delivery.
type Arrival uint8

const (
	First    Arrival = iota
	Repeat           // it had arrived before
	Back             // likewise, and the subscriber had it no longer
	Disowned         // the bus had declared it lost, or made it up
)

// Arrive records a delivery. Unless it is Disowned, that copy of the event must be resolved.
func (l *Ledger) Arrive(now time.Duration, m *schedule.Message) Arrival {
	s := l.streams[m.Stream]
	marks, id := s.find(m.ID)
	switch {
	case marks.parked.has(id):
		l.Copy(*m)
		return Back
	case marks.arrived.has(id):
		l.Copy(*m)
		return Repeat
	case !marks.owed.has(id) && marks.ended.has(id): // long ago, or a stage that shed it has now handled a repeat
		return Repeat
	case !marks.owed.has(id):
		l.Violate(now, *m, report.NotOwed)
		return Disowned
	case marks.ended.has(id):
		l.Violate(now, *m, report.Contradicted)
		return Disowned
	}
	l.see(m, marks, id)
	marks.arrived |= id
	if m.ID%warmEvery == 1 && s.whole && l.plan.Lanes > cachedLanes {
		s.warm(m.ID)
	}
	highest := &s.highest[m.Class]
	*highest = max(*highest, m.ID)
	l.held++
	return First
}

// Start records that an event was handed over, and reports whether for the first
// time. It returns when the oldest update that the event will make good was due.
// Order is judged on first deliveries.
func (l *Ledger) Start(now time.Duration, m *schedule.Message, firstDelivery bool) (owedSince time.Duration, first bool) {
	s := l.streams[m.Stream]
	marks, id := s.marksOf(m.ID)
	if (marks.ended | marks.started).has(id) {
		return m.Due, false
	}
	marks.started |= id
	started := s.started.at(m.Lane)
	if m.ID < *started && firstDelivery && l.ordered(*m) {
		l.Violate(now, *m, report.OutOfOrder)
	}
	if *started = max(*started, m.ID); !l.classes[m.Class].state {
		return m.Due, true
	}
	lane := s.lanes.at(m.Lane)
	if !lane.owes() || lane.owedSince() > m.Due {
		return m.Due, true
	}
	return l.classes[m.Class].superseded.makeGood(lane), true
}

func (l *Ledger) ordered(m schedule.Message) bool {
	return l.guarantee.Order == scenario.ByClass || l.guarantee.Order == scenario.ByKey && !l.plan.Keyless(m)
}

// End gives an event its outcome. A second outcome is a breach and counts for nothing.
func (l *Ledger) End(now time.Duration, m schedule.Message, outcome Outcome, cause string) {
	l.end(now, &m, outcome, cause, l.Counts.phase)
}

func (l *Ledger) end(now time.Duration, m *schedule.Message, outcome Outcome, cause string, phase int) {
	switch marks, id := l.find(*m); {
	case !marks.ended.has(id):
		l.streams[m.Stream].end(now, m, marks, id, outcome, cause, phase)
	case outcome == Completed:
		l.Violate(now, *m, report.RepeatedEffect)
	default:
		l.Violate(now, *m, report.Contradicted)
	}
}

func (s *stream) end(now time.Duration, m *schedule.Message, marks *marks, id ids, outcome Outcome, cause string, phase int) {
	l := s.Ledger
	switch {
	case outcome == Declined:
		l.Counts.add(m, Declined, phase, 0)
		outcome = Rejected
	case outcome == Failed && l.Poisoned != nil && l.Poisoned(*m):
		l.Counts.add(m, poisoned, phase, 0)
	}
	arrived := marks.arrived.has(id)
	if len(l.unsettled) > 0 {
		l.forget(*m, marks, id)
	}
	if arrived {
		l.held--
	} else {
		l.miss(*m, marks, id, outcome)
	}
	l.Counts.add(m, outcome, phase, now-m.Due)
	if l.classes[m.Class].state {
		s.follow(now, m, outcome, arrived)
	}
	if outcome.isListed() {
		l.evidence.lose(now, *m, outcome, cause)
	}
	if s.settle(m.ID, marks, id); l.Ended != nil {
		l.Ended(*m, outcome, arrived)
	}
}

// Over reports whether an event has its outcome, or was never owed.
func (l *Ledger) Over(m schedule.Message) bool {
	marks, id := l.find(m)
	return marks.ended.has(id)
}

// Violate records a breach.
func (l *Ledger) Violate(now time.Duration, m schedule.Message, breach report.Breach) {
	l.evidence.violate(now, m, breach)
}

// Evidence returns the losses and breaches, in the order in which each kind first came.
func (l *Ledger) Evidence() ([]report.Loss, []report.Violation) { return l.evidence.list() }
