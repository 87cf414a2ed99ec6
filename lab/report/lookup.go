package report

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Check finds a check by name. One that had nothing to judge is not there.
func (r *Report) Check(name string) (Check, bool) {
	return list.Find(r.Checks, func(c Check) bool { return c.Name == name })
}

// Unmet returns the checks that did not pass, failures first.
func (r *Report) Unmet() []Check {
	unmet := list.Filter(r.Checks, func(c Check) bool { return c.Verdict != Pass })
	rank := func(c Check) int {
		if c.Name == "workers" || c.Name == "memory_limit" || c.Name == "progress" {
			return 2*c.Verdict.severity() + 1 // what ended the run explains the rest
		}
		return 2 * c.Verdict.severity()
	}
	slices.SortStableFunc(unmet, func(a, b Check) int { return rank(b) - rank(a) })
	return unmet
}

// Phase finds a phase by name, if it began.
func (r *Report) Phase(name string) (Phase, bool) {
	return list.Find(r.Phases, func(p Phase) bool { return p.Name == name })
}

// Stats finds a subscriber's figures in a phase. Those of the whole run are in Total.
func (r *Report) Stats(phase, subscriber string) (Stats, bool) {
	p, _ := r.Phase(phase)
	stats, ok := p.Subscribers[subscriber]
	return stats, ok
}

// Account finds a row of the conservation table.
func (r *Report) Account(subscriber, class string) (Account, bool) {
	return list.Find(r.Conservation, func(a Account) bool { return a.Subscriber == subscriber && a.Class == class })
}

// Rate is a count of events per second of the phase.
func (p Phase) Rate(events int64) float64 {
	if p.End <= p.Start {
		return 0
	}
	return float64(events) * float64(ToMillis(time.Second)) / float64(p.End-p.Start)
}

// Compare is positive if a fared worse than b in the phase. It goes by what a reader would
// look for first, and every form of a report lists subscribers by it.
func (p Phase) Compare(a, b scenario.Copy) int {
	x, y := p.Subscribers[a.Name], p.Subscribers[b.Name]
	return cmp.Or(
		cmp.Compare(x.Unaccounted, y.Unaccounted),
		cmp.Compare(oneIf(a.Role == scenario.Slow), oneIf(b.Role == scenario.Slow)), // the scenario is about it
		cmp.Compare(p.Owed(a.Name)-x.Completed, p.Owed(b.Name)-y.Completed),
		cmp.Compare(x.AgeEnd.P99, y.AgeEnd.P99),
	)
}

// Owed is how many of the phase's events, and of those that follow them, a subscriber was to get.
func (p Phase) Owed(subscriber string) (events int64) {
	classes := p.Subscribers[subscriber].Classes
	if len(classes) == 0 {
		return p.Published
	}
	for _, class := range classes {
		events += class.Published
	}
	return events
}

// everyOutcome is in the order of the conservation table.
var everyOutcome = []Outcome{Completed, Failed, Replaced, Sampled, Stale, Rejected, Dropped, Pending, Unaccounted}

// Of is the number of events that ended in the given way.
func (o Outcomes) Of(outcome Outcome) int64 {
	if i := slices.Index(everyOutcome, outcome); i >= 0 {
		return [...]int64{o.Completed, o.Failed, o.Replaced, o.Sampled, o.Stale, o.Rejected, o.Dropped, o.Pending, o.Unaccounted}[i]
	}
	return 0
}

// All yields each outcome with its count, in the order of the conservation table.
func (o Outcomes) All() iter.Seq2[Outcome, int64] {
	return func(yield func(Outcome, int64) bool) {
		for _, outcome := range everyOutcome {
			if !yield(outcome, o.Of(outcome)) {
				return
			}
		}
	}
}

// Plus adds two counts, outcome by outcome.
func (o Outcomes) Plus(other Outcomes) Outcomes {
	return Outcomes{
		o.Completed + other.Completed, o.Failed + other.Failed, o.Replaced + other.Replaced,
		o.Sampled + other.Sampled, o.Stale + other.Stale, o.Rejected + other.Rejected,
		o.Dropped + other.Dropped, o.Pending + other.Pending, o.Unaccounted + other.Unaccounted,
	}
}

// Sum adds up the outcomes.
func (o Outcomes) Sum() int64 { return list.Sum(everyOutcome, o.Of) }

func (v Verdict) severity() int { return slices.Index([]Verdict{Pass, Inconclusive, Fail}, v) }

func indexes[T any](items []T) []int {
	all := make([]int, len(items))
	for i := range all {
		all[i] = i
	}
	return all
}
