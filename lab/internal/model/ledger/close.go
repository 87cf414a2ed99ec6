package ledger

import (
	"iter"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// declarations is what a bus has said about the events that it did not deliver.
type declarations struct {
	byID, byCount int64
	counted       []claim
	observed      int64 // IDs that ended without arriving
}

// claim is a number of losses without their IDs.
type claim struct {
	outcome Outcome
	cause   string
	count   int64
}

// Declare ends an event that the bus says it will not deliver.
func (l *Ledger) Declare(now time.Duration, m schedule.Message, outcome Outcome, cause string) {
	l.declared.byID++
	if page, slot := l.find(m.ID); page != nil && page.arrived.has(slot) {
		l.Violate(now, m, report.Contradicted)
		return
	}
	if !l.excuses(outcome, m) {
		outcome, cause = Dropped, cause+" (declared replaced, which a command cannot be)"
	}
	l.End(now, m, outcome, cause)
}

// DeclareCount notes losses whose IDs the bus does not know. Close matches them
// with the IDs that never came.
func (l *Ledger) DeclareCount(count int64, outcome Outcome, cause string) {
	l.declared.byCount += count
	for i, c := range l.declared.counted {
		if c.outcome == outcome && c.cause == cause {
			l.declared.counted[i].count += count
			return
		}
	}
	position := len(l.declared.counted)
	if outcome == Replaced {
		position = 0 // it fits no command, so it gets first pick
	}
	l.declared.counted = slices.Insert(l.declared.counted, position, claim{outcome, cause, count})
}

func (l *Ledger) excuses(outcome Outcome, m schedule.Message) bool {
	return outcome != Replaced || l.plan.Classes[m.Class].Kind != scenario.Command
}

// Holdings calls found with the ID of every event that a subscriber can show.
type Holdings func(found func(id uint32))

// Audit checks that every event that has arrived and not ended is somewhere.
func (l *Ledger) Audit(now time.Duration, holdings Holdings) {
	l.search(holdings)
	for m := range l.where(misplaced) {
		l.Violate(now, m, report.Misplaced)
	}
}

// Found yields, in order of ID, the holdings that have no outcome.
func (l *Ledger) Found(holdings Holdings) iter.Seq[schedule.Message] {
	l.search(holdings)
	return l.where(func(p *page, word int) uint64 { return held(p, word) & p.found[word] })
}

func (l *Ledger) search(holdings Holdings) {
	for _, p := range l.pages {
		if p != nil {
			p.found = bitmap{}
		}
	}
	holdings(func(id uint32) {
		if p, slot := l.find(id); p != nil {
			p.found.set(slot)
		}
	})
}

// Leave ends an event as pending, in the phase that published it.
func (l *Ledger) Leave(now time.Duration, m schedule.Message, where string) {
	l.end(now, m, Pending, where, l.plan.PhaseOf(m.ID))
}

// Refusal is a run of IDs for which Publish returned an error.
type Refusal struct {
	report.Range
	Cause string
}

// Close gives an outcome to every published ID that has none, and checks the final
// value of every key. Refusals are in order of ID.
func (l *Ledger) Close(published uint32, refusals []Refusal) report.Declaration {
	if published > 0 {
		l.find(published)
	}
	// A failed Publish may still have reached some subscribers, so it is a
	// rejection only for those that never saw the event.
	l.sweep(published, func(m schedule.Message) (Outcome, string, bool) {
		for len(refusals) > 0 && refusals[0].Last < uint64(m.ID) {
			refusals = refusals[1:]
		}
		if len(refusals) == 0 || refusals[0].First > uint64(m.ID) {
			return 0, "", false
		}
		l.declared.byID++
		return Rejected, refusals[0].Cause, true
	})
	// A bare count covers commands last: it cannot show that they were among those meant.
	for _, commands := range []bool{false, true} {
		l.sweep(published, func(m schedule.Message) (Outcome, string, bool) {
			if isCommand := l.plan.Classes[m.Class].Kind == scenario.Command; isCommand != commands {
				return 0, "", false
			}
			outcome, cause := l.matchClaim(m)
			return outcome, cause, true
		})
	}
	l.checkFinalValues()
	return report.Declaration{
		Subscriber: l.evidence.subscriber, ByID: l.declared.byID, ByCount: l.declared.byCount, Observed: l.declared.observed,
	}
}

func (l *Ledger) sweep(published uint32, judge func(schedule.Message) (Outcome, string, bool)) {
	for m := range l.where(unended) {
		if m.ID > published {
			return
		}
		if outcome, cause, ok := judge(m); ok {
			l.end(m.Due, m, outcome, cause, l.plan.PhaseOf(m.ID))
		}
	}
}

func (l *Ledger) matchClaim(m schedule.Message) (Outcome, string) {
	if page, slot := l.find(m.ID); !page.arrived.has(slot) {
		for i := range l.declared.counted {
			if c := &l.declared.counted[i]; c.count > 0 && l.excuses(c.outcome, m) {
				c.count--
				return c.outcome, c.cause
			}
		}
	}
	return Unaccounted, ""
}

func (l *Ledger) checkFinalValues() {
	for i, class := range l.plan.Classes {
		for index := class.FirstLane; l.classes[i].state && index < class.FirstLane+class.Lanes; index++ {
			if lane := l.lanes[index]; lane.handled != lane.final {
				final := schedule.Message{ID: lane.final, Scope: schedule.Scope{Lane: index, Class: uint8(i)}}
				l.Violate(time.Duration(lane.finalMillis)*time.Millisecond, final, report.LostFinalValue)
			}
		}
	}
}
