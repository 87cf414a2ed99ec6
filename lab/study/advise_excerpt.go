package study

import (
	"context"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// longRun is the fewest events for which it pays to try changes on a part of the run.
const longRun = 100_000

// excerpt returns an adviser for the part of a long run in which its trouble arose. It returns
// the same one if that is much of the run, or does not fail by itself as the whole does.
func (a *adviser) excerpt(ctx context.Context) (part *adviser, from, until time.Duration) {
	r := a.measure(ctx, nil).report
	if from, until = trouble(r); r.Total.Planned < longRun || until <= from || 2*(until-from) > r.Scenario.Length() {
		return a, 0, 0
	}
	part = a.under(func(s *lab.Scenario) { cut(s, from, until) })
	t := part.measure(ctx, nil)
	if t.report == nil || t.passes || slices.ContainsFunc(causesOf(r), func(c report.Cause) bool { return !has(t.report, c) }) {
		return a, 0, 0
	}
	return part, from, until
}

// trouble spans the causes of a failure, with time to get going before them and to catch up after.
func trouble(r *lab.Report) (from, until time.Duration) {
	from = r.Scenario.Length()
	var patience time.Duration
	for _, check := range r.Unmet() {
		if len(check.Causes) == 0 {
			return 0, 0
		}
		for _, c := range check.Causes {
			from, until = min(from, c.From.Duration()), max(until, c.Until.Duration())
		}
		if check.Unit == "ms" {
			patience = max(patience, report.Millis(check.Limit).Duration())
		}
	}
	margin := max(time.Minute, (until-from)/8)
	return max(0, from-margin/2).Truncate(time.Second), min(r.Scenario.Length(), (until + margin + 2*patience).Round(time.Second))
}

// cut keeps the part of a resolved scenario between two instants.
func cut(s *lab.Scenario, from, until time.Duration) {
	var phases []scenario.Phase
	var start time.Duration
	for _, p := range s.Phases {
		if skip, end := max(0, from-start), min(p.Duration, until-start); skip < end {
			phases = append(phases, cutPhase(p, skip, end))
		}
		start += p.Duration
	}
	s.Phases = phases
	for i := range s.Subscribers {
		sub := &s.Subscribers[i]
		sub.Faults = slices.DeleteFunc(sub.Faults, func(f scenario.Fault) bool { return f.At < from || f.At >= until })
		for j := range sub.Faults {
			sub.Faults[j].At -= from
		}
	}
	// A limit with nothing to judge would be refused.
	has := func(role scenario.Role) bool {
		return slices.ContainsFunc(phases, func(p scenario.Phase) bool { return p.Role == role })
	}
	if !has(scenario.Recovery) {
		s.SLO.Recovery = scenario.RecoverySLO{}
	}
	if !has(scenario.Controlled) {
		s.SLO.Settle, s.SLO.ControlledAgeP99, s.SLO.ControlledStaleness = nil, 0, 0
	}
}

func cutPhase(p scenario.Phase, skip, end time.Duration) scenario.Phase {
	if p.RampTo != nil {
		slope := (*p.RampTo - p.Rate) / p.Duration.Seconds()
		p.Rate, p.RampTo = p.Rate+float64(slope*skip.Seconds()), new(p.Rate+float64(slope*end.Seconds()))
	}
	if skip > 0 {
		p.Burst = 0
	}
	var recorded []scenario.Arrival
	for _, arrival := range p.Recorded {
		if arrival.At -= skip; arrival.At >= 0 && arrival.At < end-skip {
			recorded = append(recorded, arrival)
		}
	}
	var series []scenario.Step
	for _, step := range p.Series {
		if step.At -= skip; step.At <= 0 {
			series = []scenario.Step{{Rate: step.Rate}}
		} else if step.At < end-skip {
			series = append(series, step)
		}
	}
	p.Duration, p.Recorded, p.Series = end-skip, recorded, series
	if len(recorded) == 0 { // or Resolve would read the file again
		p.Trace = ""
	}
	if len(series) == 0 {
		p.Rates, p.Column, p.Scale = "", "", 0
	}
	return p
}
