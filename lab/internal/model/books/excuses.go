package books

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// excuses pick the events whose ages healthy_isolation does not judge: those of a warm-up,
// and those for which the author has written a limit in place of the default one.
type excuses struct {
	plan   *schedule.Plan
	lastID uint32   // no later event has an excuse
	phases []excuse // by the phase that publishes an event
}

// excuse is the age up to which an event is excused.
type excuse struct {
	all              time.Duration
	classes, tenants map[uint8]time.Duration
}

func newExcuses(plan *schedule.Plan, declared scenario.Copy) excuses {
	e := excuses{plan: plan}
	if declared.Role == scenario.Slow || plan.SLOs[declared.Index].HealthyAgeP99 == 0 {
		return e
	}
	throughout := plan.Scenario.Expect.For(declared)
	for i := range plan.Phases {
		var own excuse
		phase := &plan.Phases[i]
		if plan.Scenario.SLO.HealthyAgeP99 == 0 {
			own.allow(plan, phase.Expect.For(declared), 0)
			own.allow(plan, throughout, timeline.Never) // their own check follows them to the end
		}
		if phase.Role == scenario.Warmup {
			own.all = timeline.Never
		}
		if e.phases = append(e.phases, own); own.all > 0 || own.classes != nil {
			e.lastID = phase.LastID()
		}
	}
	return e
}

func (e *excuse) allow(plan *schedule.Plan, bound map[string]scenario.Limits, atLeast time.Duration) {
	upTo := func(part string) (age time.Duration) {
		for _, limit := range []*time.Duration{bound[part].AgeP99, bound[part].AgeMax} {
			if limit != nil {
				age = max(age, *limit, atLeast, 1)
			}
		}
		return age
	}
	e.all = max(e.all, upTo(""))
	add := func(parts *map[uint8]time.Duration, index int, name string) {
		if age := upTo(name); age > 0 {
			if e.classes == nil {
				e.classes, e.tenants = map[uint8]time.Duration{}, map[uint8]time.Duration{}
			}
			(*parts)[uint8(index)] = age
		}
	}
	for i, class := range plan.Classes {
		add(&e.classes, i, class.Name)
	}
	for i, tenant := range plan.Scenario.Tenants {
		add(&e.tenants, i, tenant.Name)
	}
}

// cover reports whether an event that ends in a phase at an age is excused. A phase's limit
// judges what ends within it, and so excuses what ends later only as far as that limit.
func (e *excuses) cover(m schedule.Message, phase int, age time.Duration) bool {
	published := e.plan.PhaseOf(m.ID)
	own := &e.phases[published]
	upTo := max(own.all, own.classes[m.Class], own.tenants[m.Tenant])
	return upTo > 0 && (age <= upTo || phase == published)
}
