package report

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// isolation judges the healthy subscribers. One that was cut off has no late events
// to show for it, so its outages are findings too.
func (v *view) isolation() []Check {
	findings := v.healthyAges()
	if v.firstRules() || v.Scenario.SLO.HealthyAgeP99 == 0 {
		return findings
	}
	incidents := grouped(v.Incidents, func(i Incident) string { return i.Subscriber })
	for _, m := range v.healthy() {
		outages := only(incidents[m.Name], func(i Incident) bool { return i.Kind == Outage && !v.ownFault(m, i) })
		if len(outages) > 0 {
			c := atMost(int64(len(outages)), 0, "outages", layout.Name(m.Name)+" was cut off "+layout.Some(each(outages, Incident.event), few, "; "))
			findings = append(findings, c.concerning(subject{span: v.whole, subscriber: m.Name, outcome: Dropped}))
		}
	}
	for i, c := range findings {
		if c.about != nil {
			notes := only(incidents[c.about.subscriber], func(i Incident) bool { return i.Kind == "" })
			findings[i].Detail = join(c.Detail, layout.Some(each(notes, func(i Incident) string { return "noted " + i.event() }), few, "; "))
		}
	}
	return findings
}

// ownFault reports whether an outage began during a fault of the subscriber's own. What was
// on its way just before is lost with it, and a broker may notice a while after.
func (v *view) ownFault(m scenario.Copy, outage Incident) bool {
	early := ToMillis(v.Scenario.SLO.HealthyAgeP99)
	late := max(early, ToMillis(time.Second))
	return slices.ContainsFunc(v.faultsOf(m), func(f scenario.Fault) bool {
		return f.Poison == 0 && outage.At >= ToMillis(f.At)-early && outage.At <= faultEnd(f)+late
	})
}
