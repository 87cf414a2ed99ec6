package ledger

import (
	"time"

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

	// These are tallied beside the outcomes.
	duplicate
	poisoned // and Failed
	Declined // and Rejected: a policy, a bound or a budget refused it

	Returned     // of one copy: it went back to the bus, or another copy speaks for it
	RejectedLate // as a bus declares it, when Publish has returned without an error
)

var lossNames = [...]report.Outcome{
	Sampled: report.Sampled, Stale: report.Stale, Failed: report.Failed, Rejected: report.Rejected, Dropped: report.Dropped,
	Pending: report.Pending, Unaccounted: report.Unaccounted,
}

// isListed reports whether a reader would want to know the IDs. A newer value stands
// for one that was replaced.
func (o Outcome) isListed() bool { return o > Replaced }

// Tally counts events by outcome.
type Tally [Declined + 1]int64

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

// Asked returns how many went undone because the scenario asked for that.
func (t Tally) Asked() report.Asked {
	return report.Asked{Poisoned: t[poisoned], Declined: t[Declined]}
}

// Tallies are the outcomes of one phase, by class and by tenant.
type Tallies struct {
	Classes, Tenants []Tally
}

func newTallies(plan *schedule.Plan) Tallies {
	return Tallies{make([]Tally, len(plan.Classes)), make([]Tally, len(plan.Scenario.Tenants))}
}

func (t *Tallies) count(m schedule.Scope, outcome Outcome) {
	t.Classes[m.Class][outcome]++
	if len(t.Tenants) > 0 {
		t.Tenants[m.Tenant][outcome]++
	}
}

// Counts are the outcomes of every phase.
type Counts struct {
	plan    *schedule.Plan
	phase   int
	tallies []Tallies // by phase, and then the drain
	fates   [][]Fate  // by phase, if any has expectations
}

func newCounts(plan *schedule.Plan) Counts {
	c := Counts{plan: plan}
	for range len(plan.Phases) + 1 {
		c.tallies = append(c.tallies, newTallies(plan))
	}
	c.openFates()
	return c
}

// Enter makes later outcomes count towards a phase.
func (c *Counts) Enter(phase int) { c.phase = phase }

func (c *Counts) add(m *schedule.Message, outcome Outcome, phase int, age time.Duration) {
	if c.tallies[phase].count(m.Scope, outcome); c.fates != nil {
		c.recordFate(m, outcome, age)
	}
}

// Of returns the outcomes of a phase.
func (c *Counts) Of(phase int) Tallies { return c.tallies[phase] }

// Total returns the outcomes of the whole run.
func (c *Counts) Total() Tallies {
	total := newTallies(c.plan)
	for _, phase := range c.tallies {
		total.add(phase)
	}
	return total
}

// Owed counts the events of one phase, by class and by tenant.
type Owed struct {
	Classes, Tenants []int64
}

// NewOwed returns a count of nothing.
func NewOwed(plan *schedule.Plan) Owed {
	return Owed{make([]int64, len(plan.Classes)), make([]int64, max(1, len(plan.Scenario.Tenants)))}
}

// Count adds an event.
func (o *Owed) Count(m schedule.Message) {
	o.Classes[m.Class]++
	o.Tenants[m.Tenant]++
}

// Add adds another count.
func (o *Owed) Add(other Owed) {
	for i, n := range other.Classes {
		o.Classes[i] += n
	}
	for i, n := range other.Tenants {
		o.Tenants[i] += n
	}
}

// Owed returns, once the books are closed, what the subscriber was owed in each phase.
// It is nil if that was all of the load and nothing else.
func (l *Ledger) Owed() []Owed { return l.owed }

// MergeInto gives the run's last phase the outcomes of those that began after the end.
func (c *Counts) MergeInto(last int) {
	for later := last + 1; later <= c.phase; later++ {
		c.tallies[last].add(c.tallies[later])
		c.tallies[later] = newTallies(c.plan)
	}
}

func (t Tallies) add(other Tallies) {
	for i, tally := range other.Classes {
		t.Classes[i].Add(tally)
	}
	for i, tally := range other.Tenants {
		t.Tenants[i].Add(tally)
	}
}
