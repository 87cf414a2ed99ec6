package ledger

import (
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Outcome is how an event ended.
type Outcome uint8

const (
	Completed Outcome = iota
	Replaced
	Sampled
	Stale
	Failed
	Rejected
	Dropped
	Pending
	Unaccounted
	duplicate // not an outcome, but tallied beside them
)

var lossNames = [...]report.Outcome{
	Failed: report.Failed, Rejected: report.Rejected, Dropped: report.Dropped,
	Pending: report.Pending, Unaccounted: report.Unaccounted,
}

// isLoss reports whether a reader would want to know the IDs. The other outcomes
// are what a policy is there for.
func (o Outcome) isLoss() bool { return o >= Failed }

// Tally counts events by outcome.
type Tally [duplicate + 1]int64

// Add adds another tally to t.
func (t *Tally) Add(other Tally) {
	for i, n := range other {
		t[i] += n
	}
}

// Duplicates returns the number of repeat deliveries.
func (t Tally) Duplicates() int64 { return t[duplicate] }

// Outcomes converts the tally for a report.
func (t Tally) Outcomes() report.Outcomes {
	return report.Outcomes{
		Completed: t[Completed], Failed: t[Failed], Replaced: t[Replaced], Sampled: t[Sampled], Stale: t[Stale],
		Rejected: t[Rejected], Dropped: t[Dropped], Pending: t[Pending], Unaccounted: t[Unaccounted],
	}
}

// Tallies are the outcomes of one phase, by class and by tenant.
type Tallies struct {
	Classes, Tenants []Tally
}

func newTallies(plan *schedule.Plan) Tallies {
	return Tallies{make([]Tally, len(plan.Classes)), make([]Tally, len(plan.Scenario.Tenants))}
}

func (t *Tallies) count(m schedule.Message, outcome Outcome) {
	t.Classes[m.Class][outcome]++
	if len(t.Tenants) > 0 {
		t.Tenants[m.Tenant][outcome]++
	}
}

// Total returns the outcomes of the whole run.
func (l *Ledger) Total() Tallies {
	total := newTallies(l.plan)
	for _, phase := range l.tallies {
		for i, tally := range phase.Classes {
			total.Classes[i].Add(tally)
		}
		for i, tally := range phase.Tenants {
			total.Tenants[i].Add(tally)
		}
	}
	return total
}
