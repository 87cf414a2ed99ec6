// Package ledger follows every event ID for one subscriber, apart from the
// counters of the thing under test.
//
// An ID is unseen, then held once it has arrived, then ended with one outcome. Each
// is two bits on a page of the schedule, and a page is given up when all its IDs
// have ended, so memory follows the unresolved events. No outcome is worked out by
// subtraction: Close visits each ID that is left.
package ledger

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const never = time.Duration(math.MaxInt64)

// Ledger is one subscriber's books. It is one of its log's readers.
type Ledger struct {
	plan *schedule.Plan
	book
	lanes   []lane
	classes []class
	phase   int
	tallies []Tallies // by phase, and then the drain
	fates   [][]Fate  // by phase, if any has expectations

	held     int64
	seen     uint32 // IDs that have arrived, been refused or been declared lost
	highest  uint32 // of those
	due      *schedule.DueCounter
	declared declarations
	evidence evidence
}

type class struct {
	state      bool
	served     uint32 // the IDs up to here have no update of this class waiting
	superseded int    // lanes that owe an update that was shed
}

// lane is what is remembered of one key or command class.
type lane struct {
	owedSince   time.Duration // when the oldest update that was shed and not yet made good was due
	started     uint32
	handled     uint32
	final       uint32 // the highest ID that was not rejected
	finalMillis uint32 // when that one ended
}

// New opens the books of a subscriber.
func New(log *schedule.Log, subscriber string) *Ledger {
	plan := log.Plan
	l := &Ledger{
		plan: plan, book: book{log: log}, lanes: make([]lane, plan.Lanes),
		due: plan.NewDueCounter(), evidence: evidence{plan: plan, subscriber: subscriber},
	}
	for i := range l.lanes {
		l.lanes[i].owedSince = never
	}
	for _, c := range plan.Classes {
		l.classes = append(l.classes, class{state: c.Kind == scenario.State})
	}
	for range len(plan.Phases) + 1 {
		l.tallies = append(l.tallies, newTallies(plan))
	}
	l.openFates()
	return l
}

// Enter makes later outcomes count towards a phase.
func (l *Ledger) Enter(phase int) { l.phase = phase }

// Tallies returns the outcomes of a phase.
func (l *Ledger) Tallies(phase int) Tallies { return l.tallies[phase] }

// Arrival is what the ledger makes of a delivery.
type Arrival uint8

const (
	First    Arrival = iota
	Repeat           // it had arrived before
	Disowned         // the bus had declared it lost
)

// Arrive records a delivery. Only a First one is then held.
func (l *Ledger) Arrive(now time.Duration, m schedule.Message) Arrival {
	page, slot := l.find(m.ID)
	switch {
	case page == nil || page.arrived.has(slot):
		return Repeat
	case page.ended.has(slot):
		l.Violate(now, m, report.Contradicted)
		return Disowned
	}
	page.arrived.set(slot)
	l.held++
	l.see(m.ID, page, slot)
	return First
}

// Refuse records that nobody need wait for an event. Close gives it its outcome.
func (l *Ledger) Refuse(m schedule.Message) {
	if page, slot := l.find(m.ID); page != nil && !page.arrived.has(slot) && !page.ended.has(slot) {
		l.see(m.ID, page, slot)
		page.refused.set(slot)
	}
}

func (l *Ledger) see(id uint32, p *page, slot uint32) {
	if !p.refused.has(slot) {
		l.seen++
		l.highest = max(l.highest, id)
	}
}

// Start records that a held event was handed over for the first time. It returns
// when the oldest update that the event will make good was due.
func (l *Ledger) Start(now time.Duration, m schedule.Message) (owedSince time.Duration) {
	lane := &l.lanes[m.Lane]
	if m.ID < lane.started {
		l.Violate(now, m, report.OutOfOrder)
	}
	lane.started = max(lane.started, m.ID)
	if lane.owedSince > m.Due {
		return m.Due
	}
	owedSince, lane.owedSince = lane.owedSince, never
	l.classes[m.Class].superseded--
	return owedSince
}

// Started reports whether the turn of an event has already come.
func (l *Ledger) Started(m schedule.Message) bool { return m.ID <= l.lanes[m.Lane].started }

// End gives an event its outcome. A second outcome is a breach and counts for nothing.
func (l *Ledger) End(now time.Duration, m schedule.Message, outcome Outcome, cause string) {
	l.end(now, m, outcome, cause, l.phase)
}

func (l *Ledger) end(now time.Duration, m schedule.Message, outcome Outcome, cause string, phase int) {
	page, slot := l.find(m.ID)
	if page == nil || page.ended.has(slot) {
		breach := report.Contradicted
		if outcome == Completed {
			breach = report.RepeatedEffect
		}
		l.Violate(now, m, breach)
		return
	}
	if page.arrived.has(slot) {
		l.held--
	} else {
		l.see(m.ID, page, slot)
		l.declared.observed++
	}
	l.tallies[phase].count(m, outcome)
	if l.fates != nil {
		l.recordFate(m, outcome, now-m.Due)
	}
	if l.classes[m.Class].state {
		l.follow(now, m, outcome)
	}
	if outcome.isLoss() {
		l.evidence.lose(now, m, outcome, cause)
	}
	l.settle(page, slot)
}

// follow keeps track of which value of a key should be, and is, in force.
func (l *Ledger) follow(now time.Duration, m schedule.Message, outcome Outcome) {
	lane := &l.lanes[m.Lane]
	switch outcome {
	case Rejected:
		return
	case Completed, Failed:
		lane.handled = m.ID
	case Pending: // it would have been handled in its turn
		lane.handled = max(lane.handled, m.ID)
	case Replaced, Sampled, Stale, Dropped:
		if m.ID > lane.started {
			if lane.owedSince == never {
				l.classes[m.Class].superseded++
			}
			lane.owedSince = min(lane.owedSince, m.Due)
		}
	}
	if m.ID > lane.final {
		lane.final, lane.finalMillis = m.ID, uint32(now.Milliseconds())
	}
}

// Ended reports whether an ID has its outcome. For a command, this is the lab's
// idempotency record: it is written in the same step as the effect.
func (l *Ledger) Ended(id uint32) bool {
	page, slot := l.find(id)
	return page == nil || page.ended.has(slot)
}

// Duplicate counts a repeat delivery.
func (l *Ledger) Duplicate(m schedule.Message) { l.tallies[l.phase].count(m, duplicate) }

// Violate records a breach.
func (l *Ledger) Violate(now time.Duration, m schedule.Message, breach report.Breach) {
	l.evidence.violate(now, m, breach)
}

// Evidence returns the losses and breaches, in the order in which each kind first came.
func (l *Ledger) Evidence() ([]report.Loss, []report.Violation) { return l.evidence.list() }
