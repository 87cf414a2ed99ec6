package report

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// SLOs returns the limits that the run is judged by, for each of its scenario's Subscribers.
// A program has no default limit on age, since the scenario does not give its speed.
func (r *Report) SLOs() []scenario.SLO {
	slos, written := r.Scenario.SLOsGiven(r.allowances()), r.Scenario.SLO
	programs := list.Set(r.Programs, func(p Program) string { return p.Subscriber })
	for _, m := range r.Scenario.Members() {
		if programs[m.Name] && written.HealthyAgeP99 == 0 {
			slos[m.Index].HealthyAgeP99 = 0
		}
		if programs[m.Name] && written.Recovery == (scenario.RecoverySLO{}) {
			slos[m.Index].Recovery = written.Recovery
		}
	}
	return slos
}

func (r *Report) allowances() []time.Duration {
	if len(r.Allowances) == len(r.Scenario.Subscribers) {
		return list.Map(r.Allowances, Millis.Duration)
	}
	return r.Scenario.Allowances()
}

// keepAllowances records them if a saved scenario could not give them again. It has neither
// the times of a service_file, nor the sizes of the bodies that cross a link.
func (r *Report) keepAllowances() {
	bodies := slices.ContainsFunc(r.Scenario.Classes, func(c scenario.Class) bool { return c.Body != "" && c.Messages != nil })
	if slices.ContainsFunc(r.Scenario.Subscribers, func(sub scenario.Subscriber) bool { return sub.ServiceFile != "" || bodies && sub.Link != nil }) {
		r.Allowances = list.Map(r.allowances(), ToMillis)
	}
}
