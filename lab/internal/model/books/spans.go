package books

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// spanLimit follows one age_p99 that has over.
type spanLimit struct {
	*meter.Spans
	phase         int // or -1 for the whole run
	part          string
	class, tenant int // or -1 for any
}

func spanLimitsOf(plan *schedule.Plan, declared scenario.Copy) (limits []spanLimit) {
	add := func(phase int, from time.Duration, expect scenario.Expect) {
		for part, l := range expect.For(declared) {
			if l.Over != nil {
				limits = append(limits, spanLimit{
					Spans: meter.NewSpans(from, *l.Over, *l.AgeP99), phase: phase, part: part,
					class:  slices.IndexFunc(plan.Classes, func(c schedule.Class) bool { return c.Name == part }),
					tenant: slices.IndexFunc(plan.Scenario.Tenants, func(t scenario.Tenant) bool { return t.Name == part }),
				})
			}
		}
	}
	add(-1, 0, plan.Scenario.Expect)
	for i, phase := range plan.Phases {
		add(i, phase.Start, phase.Expect)
	}
	return limits
}

// recordInSpans takes the age of an event that ends in a phase, or with -1 of one that is left pending.
func (g *gauges) recordInSpans(phase int, m schedule.Message, age time.Duration) {
	for _, l := range g.spans {
		if (l.phase < 0 || l.phase == phase) && (l.class < 0 || l.class == int(m.Class)) && (l.tenant < 0 || l.tenant == int(m.Tenant)) {
			l.Record(m.Due+age, age)
		}
	}
}

// addWorstSpans comes when pending events have their ages.
func (g *gauges) addWorstSpans(plan *schedule.Plan, end time.Duration, result *Result) {
	for _, l := range g.spans {
		stats, until := &result.Total, end
		if l.phase >= 0 {
			stats, until = &result.Phases[l.phase], min(end, plan.Phases[l.phase].End)
		}
		worst, parts := new(l.Worst(until)), stats.Classes
		if l.tenant >= 0 {
			parts = stats.Tenants
		}
		if part, ok := parts[l.part]; ok {
			part.WorstSpan = worst
			parts[l.part] = part
		} else {
			stats.WorstSpan = worst
		}
	}
}
