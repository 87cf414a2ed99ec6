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
	marks, id := l.find(m)
	if !marks.owed.has(id) && (marks != &l.streams[m.Stream].gone || l.owed != nil) {
		return // a bus need not know what its subscriber was owed
	}
	l.declared.byID++
	switch outcome, cause = believe(l.plan.Classes[m.Class].Kind, outcome, cause); {
	case l.repeats && (marks.arrived.has(id) || marks.ended.has(id)):
		l.declared.byID-- // it lost a repeat
		l.Expect(now, m, outcome, cause)
	case l.classes[m.Class].resent:
		l.Expect(now, m, outcome, cause)
	case marks.arrived.has(id):
		l.Violate(now, m, report.Contradicted)
	default:
		l.End(now, m, outcome, cause)
	}
}

// Arrived reports whether an event without an outcome has ever been delivered.
func (l *Ledger) Arrived(m schedule.Message) bool {
	marks, id := l.find(m)
	return marks.arrived.has(id)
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

// excuses reports whether a bus may declare such an outcome for a kind of event.
func excuses(outcome Outcome, kind scenario.Kind) bool {
	return outcome != Replaced && outcome != RejectedLate || kind != scenario.Command
}

// believe turns what a bus declared into an outcome.
func believe(kind scenario.Kind, outcome Outcome, cause string) (Outcome, string) {
	switch excused := excuses(outcome, kind); {
	case !excused && outcome == Replaced:
		return Dropped, cause + " (declared replaced, which a command cannot be)"
	case !excused:
		return Dropped, cause + " (declared rejected, after Publish had accepted it)"
	case outcome == RejectedLate:
		return Rejected, cause
	}
	return outcome, cause
}

// Holdings calls found with every event that a subscriber can show.
type Holdings func(found func(schedule.Message))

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
	return l.where(func(m *marks, first uint32) ids { return unended(m, first) & m.found })
}

func (l *Ledger) search(holdings Holdings) {
	for _, s := range l.open {
		for _, p := range s.pages {
			for i := 0; p != nil && i < len(p.marks); i++ {
				p.marks[i].found = 0
			}
		}
	}
	holdings(func(m schedule.Message) {
		marks, id := l.find(m)
		marks.found |= id
	})
}

// LeavePending ends an event as pending, in the phase that published it.
func (l *Ledger) LeavePending(now time.Duration, m schedule.Message, where string) {
	l.end(now, &m, Pending, where, l.plan.PhaseOf(m.ID))
}

// Conclude gives an event the outcome that was expected for it.
func (l *Ledger) Conclude(m schedule.Message) {
	u := l.unsettled[m.Ref()]
	l.end(u.at, &m, u.outcome, u.cause, u.phase)
}

// Refusal is a run of IDs for which Publish returned an error.
type Refusal struct {
	report.Range
	Cause string
}

// Publication is how much of the load was published.
type Publication struct {
	Published uint32    // the highest ID
	Last      []uint32  // by publisher, if there are several
	Refusals  []Refusal // in order of ID
}

func (p *Publication) includes(plan *schedule.Plan, m schedule.Message) bool {
	return m.Stream > 0 || m.ID <= p.Published && (len(p.Last) != plan.Publishers() || m.ID <= p.Last[plan.PublisherOf(m)])
}

// Close gives an outcome to every published ID that has none, and checks the final
// value of every key. If the bus was still delivering, late is given each event that
// lies behind the last one of its topic, and must end it.
func (l *Ledger) Close(p Publication, late func(schedule.Message)) report.Declaration {
	l.Ended = nil
	l.reach(p.Published)
	for m := range l.where(unended) {
		if marks, id := l.find(m); !p.includes(l.plan, m) && !marks.arrived.has(id) {
			marks.owed &^= id
		} else if l.unsettled[m.Ref()].expected && (marks.parked.has(id) || !marks.arrived.has(id)) {
			l.Conclude(m)
		}
	}
	l.closeRefusals(p.Refusals)
	behind := l.behind()
	// A bare count covers commands last: it cannot show that they were among those meant.
	for _, commands := range []bool{false, true} {
		for m := range l.where(unended) {
			if isCommand := l.plan.Classes[m.Class].Kind == scenario.Command; isCommand != commands {
				continue
			}
			if late != nil && behind(m) {
				late(m)
			} else {
				outcome, cause := l.declared.match(l.plan.Classes[m.Class].Kind, l.Arrived(m))
				l.end(m.Due, &m, outcome, cause, l.plan.PhaseOf(m.ID))
			}
		}
	}
	for _, s := range l.open {
		s.close()
	}
	return report.Declaration{
		Subscriber: l.evidence.subscriber, ByID: l.declared.byID, ByCount: l.declared.byCount, Observed: l.declared.observed,
	}
}

func (s *stream) close() {
	for _, p := range s.pages {
		if p != nil {
			s.retire(p)
		}
	}
	s.checkFinalValues()
}

// closeRefusals makes a failed Publish a rejection only for a subscriber that never
// saw the event, since it may still have reached some.
func (l *Ledger) closeRefusals(refusals []Refusal) {
	for m := range l.where(unended) {
		for len(refusals) > 0 && refusals[0].Last < uint64(m.Ref()) {
			refusals = refusals[1:]
		}
		if len(refusals) == 0 {
			return
		}
		if refusals[0].First <= uint64(m.Ref()) && !l.Arrived(m) {
			l.declared.byID++
			l.Refuse(m)
			l.end(m.Due, &m, Rejected, refusals[0].Cause, l.plan.PhaseOf(m.ID))
		}
	}
}

// behind says which events come after the last that the bus delivered on their topic.
func (l *Ledger) behind() func(schedule.Message) bool {
	type path struct {
		stream uint8
		topic  string
	}
	last := map[path]uint32{}
	for _, s := range l.open {
		for class, id := range s.highest {
			p := path{s.index, l.plan.Classes[class].Topic}
			last[p] = max(last[p], id)
		}
	}
	return func(m schedule.Message) bool { return m.ID > last[path{m.Stream, l.plan.Classes[m.Class].Topic}] }
}

// match spends one of the losses without an ID on an event that has no outcome.
func (d *declarations) match(kind scenario.Kind, arrived bool) (Outcome, string) {
	for i := range d.counted {
		if c := &d.counted[i]; c.count > 0 && (c.outcome != Replaced || excuses(Replaced, kind)) && !arrived {
			c.count--
			return believe(kind, c.outcome, c.cause)
		}
	}
	return Unaccounted, ""
}
