package study

import (
	"context"
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
)

// How far a figure's highest value may stand above its lowest.
const (
	throughputShare = 0.02
	ageShare        = 0.10
	ageMillis       = 20
)

// enoughEvents is the fewest that say anything about a p99, or a rate to within 2%.
const enoughEvents = 100

// Spread is how far runs of one scenario differed.
type Spread struct {
	Runs    []*lab.Report
	Figures []Figure

	// Verdict is Pass if every run passed and every figure that is judged is steady. It is
	// Inconclusive if a run was, or if there was too little to compare.
	Verdict report.Verdict
}

// A Figure is one subscriber's throughput or p99 age, over all the runs.
type Figure struct {
	Subscriber string
	Phase      string // empty for the whole run
	Name       string // "completed/s" or "age_p99_ms"
	Min, Max   float64
	Allowed    float64 // the most that Max may exceed Min by
}

// Steady reports whether the runs agreed on the figure.
func (f Figure) Steady() bool { return f.Max-f.Min <= f.Allowed }

// Repeat runs a scenario n times with one seed, and judges the spread. For each
// subscriber, in each phase and over the whole run, throughput must agree within
// 2%, and p99 age within 10% or 20 ms, whichever is larger. A phase in which no run
// completed 100 events is left out.
//
// On the sim clock, where one seed always gives one result, each run has the next seed.
// The spread then comes of the load's own chance, so it is given and not judged.
//
// When ctx ends, so do the runs. The one that was cut short is last in Runs, and
// has no part in the figures.
func Repeat(ctx context.Context, run Runner, s lab.Scenario, n int, options ...lab.Option) (*Spread, error) {
	if n < 2 {
		return nil, fmt.Errorf("a spread takes at least 2 runs, not %d", n)
	}
	var runs []*lab.Report
	for len(runs) == 0 || len(runs) < n && ctx.Err() == nil {
		r, err := run(ctx, s, options...)
		if err != nil && ctx.Err() != nil && len(runs) > 0 {
			break
		} else if err != nil {
			return nil, err
		}
		if runs = append(runs, r); r.Clock == report.Sim {
			s.Seed = new(*r.Scenario.Seed + 1)
		}
	}

	spread := &Spread{Runs: runs, Figures: figures(runs), Verdict: report.Pass}
	some := func(v report.Verdict) bool {
		return slices.ContainsFunc(runs, func(r *lab.Report) bool { return r.Verdict == v })
	}
	switch {
	case some(report.Fail) || !spread.ofSeeds() && slices.ContainsFunc(spread.Figures, func(f Figure) bool { return !f.Steady() }):
		spread.Verdict = report.Fail
	case some(report.Inconclusive) || len(runs) < n || len(spread.Figures) == 0:
		spread.Verdict = report.Inconclusive
	}
	return spread, nil
}

func (s *Spread) ofSeeds() bool { return len(s.Runs) > 0 && s.Runs[0].Clock == report.Sim }

// figures compares the runs that went the whole way.
func figures(runs []*lab.Report) (all []Figure) {
	runs = list.Filter(runs, func(r *lab.Report) bool {
		return r.Ending.Reason == report.Finished || r.Ending.Reason == report.DrainExpired
	})
	if len(runs) < 2 {
		return nil
	}
	for _, member := range runs[0].Scenario.Members() {
		for i, phase := range runs[0].Phases {
			all = append(all, figuresOver(list.Map(runs, func(r *lab.Report) report.Phase { return r.Phases[i] }), member.Name, phase.Name)...)
		}
		all = append(all, figuresOver(list.Map(runs, func(r *lab.Report) report.Phase { return r.Total }), member.Name, "")...)
	}
	return all
}

// figuresOver takes one phase, or the total, of each run.
func figuresOver(spans []report.Phase, subscriber, phase string) []Figure {
	rates := list.Map(spans, func(p report.Phase) float64 { return p.Rate(p.Subscribers[subscriber].Completed) })
	ages := list.Map(spans, func(p report.Phase) float64 { return float64(p.Subscribers[subscriber].AgeEnd.P99) })
	if list.Max(spans, func(p report.Phase) int64 { return p.Subscribers[subscriber].Completed }) < enoughEvents {
		return nil
	}
	figure := func(name string, values []float64, share, amount float64) Figure {
		low := slices.Min(values)
		return Figure{Subscriber: subscriber, Phase: phase, Name: name, Min: low, Max: slices.Max(values), Allowed: max(share*low, amount)}
	}
	return []Figure{figure("completed/s", rates, throughputShare, 0), figure("age_p99_ms", ages, ageShare, ageMillis)}
}
