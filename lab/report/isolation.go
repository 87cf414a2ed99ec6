package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// isolation judges the healthy subscribers. One that was cut off has no late events
// to show for it, so its outages are findings too.
func (v *view) isolation() []Check {
	findings := v.healthyAges()
	findings = append(findings, v.putOff(findings)...)
	for _, m := range v.healthy() {
		outages := list.Filter(v.incidents[m.Name], func(i Incident) bool { return i.Kind == Outage && !v.ownFault(m, i) })
		if len(outages) > 0 {
			c := atMost(int64(len(outages)), 0, "outages", layout.Name(m.Name)+" was cut off "+layout.Some(list.Map(outages, Incident.event), few, "; "))
			findings = append(findings, c.concerning(subject{span: v.whole, subscriber: m.Name, outcome: Dropped}))
		}
	}
	for i, c := range findings {
		if c.about != nil {
			notes := list.Filter(v.incidents[c.about.subscriber], func(i Incident) bool { return i.Kind == "" })
			findings[i].Detail = join(c.Detail, layout.Some(list.Map(notes, func(i Incident) string { return "noted " + i.event() }), few, "; "))
		}
	}
	return findings
}

// healthyAges judges how promptly the healthy subscribers were served in each phase.
func (v *view) healthyAges() []Check {
	healthy := v.healthy()
	return over(list.Filter(v.phases, func(s span) bool { return s.plan.Role != scenario.Warmup }), func(s span) []Check {
		return s.forEach(healthy, func(name string, stats Stats) (Check, bool) {
			c, judged := v.promptness(s, v.member(name), stats)
			return c, judged && !s.idle(name, c)
		})
	})
}

// putOff finds what belongs to no phase, since it waited until the final drain. It shows
// in the whole run's figure.
func (v *view) putOff(inPhases []Check) []Check {
	shown := map[string]float64{}
	for _, c := range inPhases {
		if c.about != nil {
			shown[c.about.subscriber] = max(shown[c.about.subscriber], c.Observed)
		}
	}
	return v.whole.forEach(v.healthy(), func(name string, stats Stats) (Check, bool) {
		c, judged := v.promptness(v.whole, v.member(name), stats)
		return c, judged && c.Verdict != Inconclusive && (c.Verdict == Fail || len(inPhases) > 0) && c.Observed > shown[name]
	})
}

// promptness judges the events that have no excuse, and reports false if none is left.
func (v *view) promptness(s span, m scenario.Copy, stats Stats) (_ Check, judged bool) {
	limit, age := ToMillis(v.slo(m.Name).HealthyAgeP99), *cmp.Or(stats.Unexcused, &stats.AgeEnd)
	byDefault := v.Scenario.SLO.HealthyAgeP99 == 0
	if byDefault && v.limited(m, s, limitsAge) && age.Max <= limit {
		return Check{}, false
	}
	s.windows = v.sinceWarmUp(s.windows, m.Name)
	ages := s
	if byDefault && v.hasOwnAge(m) {
		ages.windows = nil // they do not say whose wait they show
		if stats.Unexcused != nil && age.Max <= limit {
			age.Count = max(age.Count, minSamples) // the others' own checks ask for samples
		}
	}
	if v.retriedInTime(m, limit) {
		age.Count = max(age.Count, minSamples)
	}
	c := ages.ageP99(m.Name, age, limit)
	own := v.binding(m, s, func(l scenario.Limits) bool { return limitsAge(l) || l.Staleness != nil })
	if !byDefault || !own[""] && slices.ContainsFunc(v.accounts[m.Name], func(a Account) bool { return a.Replaced > 0 && !own[a.Class] }) {
		c = v.orStaleness(c, s, m.Name, stalenessP99(s.windows, m.Name))
	}
	return c, true
}

// retriedInTime reports whether a subscriber takes only failures, and completed every one
// within the limit. It needs no more samples: it is meant to have few, and a delay may
// carry them past their phase.
func (v *view) retriedInTime(m scenario.Copy, limit Millis) bool {
	total := v.Total.Subscribers[m.Name]
	return !v.whole.cut && total.Completed > 0 && total.Completed == v.Total.Owed(m.Name) && total.AgeEnd.Max <= limit &&
		!slices.ContainsFunc(v.Scenario.Classes, func(c scenario.Class) bool { return c.On != scenario.OnFailure && v.Scenario.Receives(m.Subscriber, c) })
}

// orStaleness counts staleness as age for a healthy subscriber that coalesces. An update
// that was replaced leaves no age, so a stall would hide behind the newest values.
func (v *view) orStaleness(age Check, s span, name string, staleness Millis) Check {
	if v.member(name).Role == scenario.Slow || v.Total.Subscribers[name].Replaced == 0 || float64(staleness) <= age.Observed {
		return age
	}
	stale := reads(s.reading(name, FigureStaleness), staleness, Millis(age.Limit), "ms").despite(s.OwnLateness.Max)
	return slices.MaxFunc([]Check{stale, age}, bySeverity)
}

// hasOwnAge reports whether an expectation limits the age of any of a subscriber's events.
func (v *view) hasOwnAge(m scenario.Copy) bool {
	return slices.ContainsFunc(v.phases, func(s span) bool { return len(v.binding(m, s, limitsAge)) > 0 })
}

// sinceWarmUp returns one subscriber's windows, without the waiting that only an event of
// the opening warm-up can have done.
func (v *view) sinceWarmUp(windows []Window, name string) []Window {
	first, _ := list.Find(v.phases, func(s span) bool { return s.plan.Role != scenario.Warmup })
	if first.Start == 0 && first.began {
		return windows
	}
	return list.Map(list.Filter(windows, func(w Window) bool { return first.began && w.End > first.Start }), func(w Window) Window {
		sample, most := w.Subscribers[name], w.End-first.Start
		sample.AgeP99, sample.AgeMax, sample.Staleness = min(sample.AgeP99, most), min(sample.AgeMax, most), min(sample.Staleness, most)
		w.Subscribers = map[string]Sample{name: sample}
		return w
	})
}

// stalenessP99 passes over the worst window in each hundred.
func stalenessP99(windows []Window, name string) Millis {
	all := list.Map(windows, func(w Window) Millis { return w.Subscribers[name].Staleness })
	if slices.Sort(all); len(all) == 0 {
		return 0
	}
	return all[len(all)-1-len(all)/100]
}

// ownFault reports whether an outage began during a fault of the subscriber's own. What was
// on its way just before is lost with it, and a broker may notice a while after.
func (v *view) ownFault(m scenario.Copy, outage Incident) bool {
	early := ToMillis(v.slo(m.Name).HealthyAgeP99)
	late := max(early, ToMillis(time.Second))
	return slices.ContainsFunc(m.Faults, func(f scenario.Fault) bool {
		return f.Poison == 0 && outage.At >= ToMillis(f.At)-early && outage.At <= faultEnd(f)+late
	})
}
