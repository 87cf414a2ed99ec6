package generate

import (
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// inProduction adds measured times, a downstream that pushes back, a route for failures, an autoscaler and deploys.
func inProduction(t *rapid.T, s *lab.Scenario) {
	for i := range s.Resources {
		r := &s.Resources[i]
		r.Slowdown, r.Rate = oneOf(t, "slowdown", nil, map[int]float64{1: 1, 4: 3}), oneOf(t, "calls", 0.0, 150)
		r.WhenFull = oneOf(t, "when full", "", scenario.ExcessFails)
	}
	if last := &s.Classes[len(s.Classes)-1]; last.From != "" {
		last.On, last.Delay = oneOf(t, "on", "", scenario.OnFailure), oneOf(t, "delay", 0, 80*ms)
	}
	for i := range s.Subscribers {
		sub := &s.Subscribers[i]
		switch oneOf(t, "measured", "", "percentiles", "quantiles") {
		case "percentiles":
			sub.Service, sub.ServiceDist = 0, ""
			sub.ServicePercentiles = &scenario.Percentiles{Min: ms, P50: 2 * ms, P75: 3 * ms, P90: 5 * ms, P95: 8 * ms, P99: 20 * ms, P999: 40 * ms, Max: 50 * ms}
		case "quantiles":
			sub.Service, sub.ServiceDist, sub.ServiceQuantiles = 0, "", &scenario.Quantiles{{Share: 0.3}, {Share: 0.9, Within: 9 * ms}}
		}
		if sub.RateLimit = oneOf(t, "rate limit", 0.0, 0, 200); sub.Batch != nil {
			sub.Batch.PerEvent, sub.Batch.Partial = oneOf(t, "per event", 0, ms), rapid.Bool().Draw(t, "partial")
		}
		if sub.Consume != nil {
			comeAndGo(t, sub, s.Phases)
		}
	}
}

func comeAndGo(t *rapid.T, sub *scenario.Subscriber, phases []scenario.Phase) {
	c := sub.Consume
	c.FIFO = c.Kind != scenario.Log && c.Ack == scenario.AckAfter && rapid.Bool().Draw(t, "fifo")
	sub.StartUp, sub.Grace = oneOf(t, "start up", 0, 60*ms), oneOf(t, "grace", nil, new(0*ms), new(15*ms))
	for i, f := range sub.Faults {
		if f.Poison > 0 || f.Layer == scenario.Connection {
			sub.Faults[i].Members = nil
		}
	}
	for range rapid.IntRange(0, 2).Draw(t, "deploys") {
		amounts := []*scenario.Amount{nil, {}, {Count: 1}, {Share: 1}}
		sub.Faults = append(sub.Faults, scenario.Fault{At: millis(t, "at", 0, 299), Deploy: &scenario.Deploy{
			Surge: oneOf(t, "surge", amounts...), Unavailable: oneOf(t, "unavailable", amounts...),
		}})
	}
	if !rapid.Bool().Draw(t, "autoscaled") {
		return
	}
	rules := scenario.ScalingRules{
		StabilizationWindowSeconds: new(0), Tolerance: new(0.2), SelectPolicy: oneOf(t, "select", scenario.SelectMax, scenario.SelectMin),
		Policies: []scenario.ScalingPolicy{{Type: scenario.Pods, Value: 2, PeriodSeconds: 1}, {Type: scenario.Percent, Value: 100, PeriodSeconds: 1}},
	}
	a := &scenario.Autoscale{
		Min: new(oneOf(t, "min", 0, 1, 2)), Max: 6, Period: 100 * ms, AllowIdle: c.Kind == scenario.Log && rapid.Bool().Draw(t, "idle"),
		Behavior:        oneOf(t, "behavior", nil, &scenario.Behavior{ScaleUp: rules, ScaleDown: rules}),
		PollingInterval: 150 * ms, CooldownPeriod: new(150 * ms), Activation: oneOf(t, "activation", 0, 0, 3),
	}
	if a.BacklogPerMember = oneOf(t, "target", 5, 0); a.BacklogPerMember == 0 {
		a.Backlog = 10
	}
	sub.Autoscale = a
	for i := range phases {
		delete(phases[i].Set, sub.Name+".members")
	}
}
