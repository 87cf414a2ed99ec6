package report

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// tally counts the events that broke a safety promise, with the evidence.
type tally struct {
	broken   int64
	unknown  int64 // might have ended well, had the run gone on
	evidence []string
	first    *subject // of the losses that it cites
	who      []string // the subscribers that its evidence is about
}

func (t *tally) finding(unit string) []Check {
	c := atMost(t.broken, 0, unit, layout.Some(t.evidence, few, "; "))
	c.implicate(t.who...)
	if c.about = t.first; t.broken == 0 && t.unknown > 0 {
		c = c.doubted(CutShort, counted(t.unknown, unit)+" had not come to an end when the run stopped, and may still have been in the bus")
	}
	return []Check{c}
}

// cite adds the ledger's account of count events that ended in one way.
func (t *tally) cite(v *view, a Account, outcome Outcome, count int64) {
	if count <= 0 {
		return
	}
	if t.who = append(t.who, a.Subscriber); t.first == nil {
		t.first = &subject{span: v.whole, subscriber: a.Subscriber, part: a.Class, outcome: outcome}
	}
	losses := list.Filter(v.losses[a.row()], func(l Loss) bool { return l.Outcome == outcome })
	if len(losses) == 0 {
		t.evidence = append(t.evidence, fmt.Sprintf("%s: %s %s", a.row(), layout.Count(count), outcome))
	}
	t.evidence = append(t.evidence, list.Map(losses, Loss.String)...)
}

// citeBreaches adds the violations of one kind, and returns their count.
func (t *tally) citeBreaches(violations []Violation, breach Breach) int64 {
	found := list.Filter(violations, func(b Violation) bool { return b.Breach == breach })
	t.evidence = append(t.evidence, list.Map(found, Violation.String)...)
	t.who = append(t.who, list.Map(found, func(b Violation) string { return b.Subscriber })...)
	return list.Sum(found, func(b Violation) int64 { return b.Count })
}

func (v *view) conservation() []Check {
	var t tally
	tolerated := v.tolerated()
	for _, a := range v.Conservation {
		missing := a.Unaccounted - tolerated[a.row()]
		if v.inTransit(a.Subscriber) {
			t.unknown, missing = t.unknown+missing, 0
		}
		t.cite(v, a, Unaccounted, missing)
		// A misplaced event usually ends unaccounted too, and counts once.
		t.broken += max(missing, t.citeBreaches(v.breaches[a.row()], Misplaced))
		t.broken += t.citeBreaches(v.breaches[a.row()], Contradicted)
		if gap := a.Published - a.Sum(); gap != 0 {
			t.broken += max(gap, -gap)
			t.evidence = append(t.evidence, a.imbalance())
		}
	}
	for _, m := range v.members {
		// Where backlog fails for them, it does not matter whether they were late or lost.
		inferred := list.Sum(v.accounts[m.Name], func(a Account) int64 { return a.PendingInferred })
		if inferred > 0 {
			if left, judged := v.left(m); !judged || left == 0 {
				t.unknown += inferred
			}
		}
	}
	if t.broken == 0 && list.Sum(v.Conservation, func(a Account) int64 { return a.Published }) == 0 {
		return nil
	}
	return t.finding("events")
}

func (a Account) imbalance() string {
	return fmt.Sprintf("%s: the outcomes add up to %s, and %s were published", a.row(), layout.Count(a.Sum()), layout.Count(a.Published))
}

func (v *view) durableSafety() []Check {
	commands := v.rowsOf(scenario.Command)
	var t tally
	for _, a := range v.Conservation {
		var unsafe int64
		if v.kinds[a.Class] == scenario.Command {
			unsafe = t.citeUnsafe(v, a)
		}
		// What the store forgot usually ends unaccounted or pending too, and counts once.
		t.broken += max(unsafe, t.citeBreaches(v.breaches[a.row()], NotStored))
	}
	if len(commands) == 0 && t.broken == 0 {
		return nil
	}
	return t.finding("commands")
}

func (t *tally) citeUnsafe(v *view, a Account) (unsafe int64) {
	losses := []Outcome{Dropped, Unaccounted, Replaced, Sampled, Stale}
	if slices.ContainsFunc(v.Scenario.Classes, func(c scenario.Class) bool { return c.Name == a.Class && c.From != "" }) {
		losses = append(losses, Rejected) // its stage has completed the event before it, and tells nobody
	}
	for _, outcome := range losses {
		if outcome == Unaccounted && v.inTransit(a.Subscriber) {
			t.unknown += a.Unaccounted
			continue
		}
		unsafe += a.Of(outcome)
		t.cite(v, a, outcome, a.Of(outcome))
	}
	t.unknown += a.PendingInferred
	switch inMemory := a.Pending - a.PendingStored - a.PendingInQueue - a.PendingInferred; {
	case inMemory <= 0:
	case v.abandoned():
		t.unknown += inMemory
	default:
		unsafe += inMemory
		t.evidence = append(t.evidence, fmt.Sprintf("%s: %s left in memory and in no store", a.row(), layout.Count(inMemory)))
		t.cite(v, a, Pending, inMemory)
	}
	return unsafe
}

func (v *view) finalState() []Check {
	var t tally
	for _, a := range v.Conservation {
		lost := t.citeBreaches(v.breaches[a.row()], LostFinalValue)
		if v.inTransit(a.Subscriber) && lost <= a.Unaccounted {
			t.unknown += lost
		} else {
			t.broken += lost
		}
	}
	if len(v.rowsOf(scenario.State)) == 0 && t.broken == 0 {
		return nil
	}
	return t.finding("keys")
}

// breach is a check that violations alone decide.
func (v *view) breach(possible bool, breaches ...Breach) []Check {
	var t tally
	for _, breach := range breaches {
		t.broken += t.citeBreaches(v.Violations, breach)
	}
	if t.broken == 0 && !possible {
		return nil
	}
	return t.finding("events")
}

func (v *view) progress() []Check {
	limit := ToMillis(v.Scenario.SLO.Progress)
	stuck := v.Ending.Reason == NoProgress || len(v.Stuck) > 0
	if !stuck && (limit == 0 || v.Total.Published == 0) {
		return nil
	}
	var longest Millis
	var who, name string
	for _, m := range v.members {
		if standstill := v.Total.Subscribers[m.Name].Standstill; standstill > longest {
			longest, who, name = standstill, layout.Name(m.Name), m.Name
		}
	}
	if !stuck {
		c := atMost(longest, limit, "ms", who).despite(v.Total.OwnLateness.Max)
		c.implicate(name)
		return []Check{c}
	}
	atFault := list.Filter(v.Stuck, func(s Stuck) bool { return !s.Waiting })
	parties := slices.Concat(atFault, list.Filter(v.Stuck, func(s Stuck) bool { return s.Waiting }))
	if longest < limit { // no subscriber's figure shows it, so the publisher or the bus stood still
		longest = max(longest, list.Max(parties, func(s Stuck) Millis { return v.Ending.At - s.Since }))
	}
	detail := layout.Some(list.Map(parties, Stuck.String), few, "; ")
	c := atMost(longest, limit, "ms", join(detail, v.Total.blocked(), "the run was ended at "+instant(v.Ending.At)))
	c.Verdict = Fail
	for _, s := range atFault {
		if !s.Outside {
			c.implicate(v.member(s.Who).Name)
		}
	}
	return []Check{c}
}

func (v *view) workers() []Check {
	if len(v.Workers) == 0 {
		return nil
	}
	var t tally
	for _, w := range v.Workers {
		if w.Died {
			t.broken, t.who = t.broken+1, append(t.who, w.Subscribers...)
			t.evidence = append(t.evidence, layout.Name(w.Name)+" died while hosting "+names(w.Subscribers))
		}
	}
	return t.finding("deaths")
}

func (v *view) memoryLimit() []Check {
	if v.Ending.Reason != MemoryLimit {
		return nil
	}
	return []Check{atMost(1.0, 0, "stops", join("the run was stopped at "+instant(v.Ending.At), layout.Text(v.Ending.Detail)))}
}

func (v *view) interruption() []Check {
	stop := atMost(1.0, 0, "stops", layout.Text(v.Ending.Detail))
	switch v.Ending.Reason {
	case Interrupted:
		return []Check{stop.doubted(CutShort, "the run was interrupted at "+instant(v.Ending.At))}
	case Paused:
		return []Check{stop.doubted(LabLate, "the run was ended at "+instant(v.Ending.At))}
	}
	return nil
}
