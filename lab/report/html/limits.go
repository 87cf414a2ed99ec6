package html

import (
	"cmp"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// limits are the tightest bounds on a subscriber at some time. Each may be absent.
type limits struct{ age, ageMax, staleness, queue float64 }

// addLimits adds a line for each limit, over the steps in which it binds the member.
func (l lines) addLimits(r *report.Report, m scenario.Copy, steps []step) {
	slo := r.SLOs()[m.Index]
	var phaseStart report.Millis
	for i, s := range steps {
		if i > 0 && s[0].Phase != steps[i-1][0].Phase {
			phaseStart = s.start()
		}
		bounds := limits{absent, absent, absent, absent}
		if plan, ok := list.Find(r.Scenario.Phases, func(p scenario.Phase) bool { return p.Name == s[0].Phase }); ok {
			own, throughout := plan.Expect.For(m)[""], r.Scenario.Expect.For(m)[""]
			replaced := r.Scenario.SLO.HealthyAgeP99 == 0 && cmp.Or(own.AgeP99, own.AgeMax, throughout.AgeP99, throughout.AgeMax) != nil
			if m.Role == scenario.Slow || !replaced {
				bounds.promise(slo, m.Role, plan.Role, (s.start() - phaseStart).Duration())
			}
			bounds.expect(own)
		}
		bounds.expect(r.Scenario.Expect.For(m)[""])
		l.add("ageLimit", bounds.age)
		l.add("maxLimit", bounds.ageMax)
		l.add("stalenessLimit", bounds.staleness)
		l.add("queueLimit", bounds.queue)
	}
}

// promise applies the SLOs that hold at a time since the start of a phase.
func (l *limits) promise(slo scenario.SLO, health scenario.Health, phase scenario.Role, since time.Duration) {
	switch {
	case health != scenario.Slow:
		if phase != scenario.Warmup {
			l.age = objective(slo.HealthyAgeP99)
		}
	case phase == scenario.Controlled && (slo.Settle == nil || since >= *slo.Settle):
		l.age, l.staleness = objective(slo.ControlledAgeP99), objective(slo.ControlledStaleness)
	case phase == scenario.Recovery && slo.Recovery.Within > 0 && since >= slo.Recovery.Within:
		l.age, l.queue = objective(slo.Recovery.AgeP99), float64(slo.Recovery.Queue)
	}
}

// objective is absent for an SLO of zero, which has nothing to judge.
func objective(d time.Duration) float64 {
	if d == 0 {
		return absent
	}
	return float64(report.ToMillis(d))
}

func (l *limits) expect(e scenario.Limits) {
	for bound, limit := range map[*float64]*time.Duration{&l.age: e.AgeP99, &l.ageMax: e.AgeMax, &l.staleness: e.Staleness} {
		if limit != nil {
			*bound = lower(*bound, float64(report.ToMillis(*limit)))
		}
	}
	if e.QueueMax != nil {
		l.queue = lower(l.queue, float64(*e.QueueMax))
	}
}
