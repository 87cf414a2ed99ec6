package generate

import (
	"slices"
	"strconv"
	"time"

	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Scenario has subscribers that cannot affect one another, so the two drivers end every event alike.
func Scenario(t *rapid.T) lab.Scenario {
	s := lab.Scenario{
		Seed: new(rapid.Uint64Range(0, 999).Draw(t, "seed")), Window: 100 * ms,
		Drain: new(oneOf(t, "drain", time.Minute, 50*ms)),
		Classes: []scenario.Class{
			{
				Name: "state", Share: 6, Keys: oneOf(t, "keys", 1, 3, 40), Deletes: oneOf(t, "deletes", 0, 0.3),
				KeyOrder: oneOf(t, "key order", scenario.Cycle, scenario.Uniform, scenario.Zipf),
			},
			{Name: "hint", Share: 2, Keys: 5},
			{Name: "command", Share: 2},
		},
		Tenants: oneOf(t, "tenants", nil, []scenario.Tenant{{Name: "quiet", Share: 1}, {Name: "loud", Share: 9}}),
	}
	for i := range rapid.IntRange(1, 2).Draw(t, "subscribers") {
		s.Subscribers = append(s.Subscribers, Subscriber(t, "subscriber"+strconv.Itoa(i), s))
	}
	for i := range rapid.IntRange(1, 3).Draw(t, "phases") {
		s.Phases = append(s.Phases, anyPhase(t, "phase"+strconv.Itoa(i)))
	}
	return s
}

// anySystem adds topics, a stage, resends, a pool, links and members to any scenario.
func anySystem(t *rapid.T) lab.Scenario {
	s := Scenario(t)
	s.Publishers, s.Resources = oneOf(t, "publishers", 0, 3), []scenario.Resource{{Name: "pool", Slots: oneOf(t, "slots", 1, 4)}}
	command := &s.Classes[2]
	command.Keys, command.Payload = oneOf(t, "command keys", 0, 7), oneOf(t, "payload", nil, new(scenario.Size(2000)))
	command.Resend = oneOf(t, "resend", nil, &scenario.Resend{Timeout: 40 * ms},
		&scenario.Resend{Timeout: 15 * ms, Attempts: 4, Backoff: 2, Jitter: 0.2, Budget: 0.2})
	s.Topic, s.Classes[1].Topic = "main", oneOf(t, "topic", "", "side")
	for i := range s.Subscribers {
		s.Subscribers[i].Topics = []string{"main"}
	}
	if s.Classes[1].Topic != "" {
		s.Subscribers[0].Topics = []string{"main", "side"}
	}
	if rapid.Bool().Draw(t, "staged") {
		s.Subscribers[0].Count = 0
		s.Classes = append(s.Classes, scenario.Class{Name: "result", Kind: scenario.Command, From: "subscriber0", Topic: "results"})
		s.Subscribers = append(s.Subscribers, scenario.Subscriber{
			Name: "sink", Role: scenario.Slow, Topics: []string{"results"}, Service: millis(t, "sink", 0, 5),
			Buffer: oneOf(t, "sink's buffer", nil, &scenario.Buffer{Limit: 5, OnFull: scenario.Block}),
		})
	}
	for i := range s.Subscribers {
		sub := &s.Subscribers[i]
		if !slices.Contains(sub.Topics, "side") && s.Classes[1].Topic != "" {
			delete(sub.Policy, "hint")
		}
		sub.Uses = oneOf(t, "uses", "", "pool")
		sub.Link = oneOf(t, "link", nil, nil, &scenario.Link{Delay: 3 * ms, Bandwidth: 400_000})
		if sub.Name != "sink" {
			sub.ServiceOf = oneOf(t, "service of", nil, map[string]time.Duration{"command": 9 * ms})
		}
		at := millis(t, "at", 0, 299)
		sub.Faults = append(sub.Faults, oneOf(t, "more faults", nil, []scenario.Fault{{At: at, Away: 150 * ms}}, []scenario.Fault{{At: at, Poison: 2}})...)
		if rapid.Bool().Draw(t, "shared") {
			share(t, sub)
		} else if sub.Retry != nil && sub.Retry.AckDeadline == 0 {
			sub.Retry = &scenario.Retry{Attempts: 3, Backoff: 2 * ms, Mode: oneOf(t, "mode", scenario.Requeue, scenario.InPlace), Jitter: 0.5}
		}
	}
	if !slices.ContainsFunc(s.Subscribers, func(sub scenario.Subscriber) bool { return sub.Uses != "" }) {
		s.Resources = nil
	}
	return s
}

// Anything adds to any system every field that is left, those that judge it included.
func Anything(t *rapid.T) lab.Scenario {
	s := anySystem(t)
	s.Name, s.Description, s.Format = "any", "It is drawn at random.", 1
	s.Payload, s.Guarantee = oneOf(t, "payload", nil, new(scenario.Size(40))), anyGuarantee(t)
	s.Classes[0].KeyName, s.Classes[0].Messages = oneOf(t, "key name", "", "device"), oneOf(t, "messages", nil, &scenario.Messages{"on", "off"})
	for i := range s.Subscribers {
		vary(t, &s.Subscribers[i], s.Phases)
	}
	for i := range s.Phases {
		p := &s.Phases[i]
		p.Role = oneOf(t, "role", "", scenario.Warmup, scenario.Baseline, scenario.Overload, scenario.Controlled, scenario.Recovery)
		p.Control, p.Expect = oneOf(t, "control", nil, new(false)), anyExpect(t)
		if p.Rate > 0 && p.RampTo == nil && p.Oscillate == nil && rarely(t, "series") {
			p.Rate, p.Scale, p.Series = 0, 2, []scenario.Step{{Rate: p.Rate / 2}, {At: 100 * ms, Rate: 50}}
		}
		switch {
		case p.Role == scenario.Controlled && rapid.Bool().Draw(t, "settles"):
			s.SLO.Settle, s.SLO.ControlledAgeP99, s.SLO.ControlledStaleness = new(100*ms), 200*ms, 500*ms
		case p.Role == scenario.Recovery && rapid.Bool().Draw(t, "recovers"):
			s.SLO.Recovery = scenario.RecoverySLO{Within: 200 * ms, Queue: 10, AgeP99: 50 * ms}
		}
	}
	if s.Subscribers[0].Role == scenario.Healthy {
		s.SLO.HealthyAgeP99 = oneOf(t, "healthy age", 0, 30*ms)
	}
	s.SLO.Progress, s.Expect = oneOf(t, "progress", 0, 20*time.Second), anyExpect(t)
	if rapid.Bool().Draw(t, "in production") {
		inProduction(t, &s)
	}
	if rarely(t, "brief") {
		s.Report, s.SLO = scenario.Brief, scenario.SLO{}
	}
	return s
}

func anyPhase(t *rapid.T, name string) scenario.Phase {
	p := scenario.Phase{
		Name: name, Duration: millis(t, "duration", 300, 900), Rate: float64(rapid.IntRange(1, 1000).Draw(t, "rate")),
		Burst: oneOf(t, "burst", 0, 0, 200), Arrivals: oneOf(t, "arrivals", scenario.Even, scenario.Poisson),
		Set: oneOf(t, "set", nil, map[string]string{"subscriber0.workers": "3", "subscriber0.service": "3ms", "hint.share": "20"}),
	}
	switch oneOf(t, "shape", "flat", "ramp", "oscillation", "trace") {
	case "ramp":
		p.RampTo = new(oneOf(t, "ramp to", 0.0, 1500))
	case "oscillation":
		p.Oscillate = &scenario.Oscillation{Low: p.Rate / 10, Period: millis(t, "period", 20, 300)}
	case "trace":
		p.Rate, p.Burst, p.Arrivals = 0, 0, ""
		for at := time.Duration(0); at < p.Duration; at += millis(t, "gap", 1, 100) {
			p.Recorded = append(p.Recorded, scenario.Arrival{At: at, Class: "state", Key: oneOf(t, "key", "", "x", "y")})
		}
	}
	return p
}

func anyGuarantee(t *rapid.T) scenario.Guarantee {
	return scenario.Guarantee{Delivery: oneOf(t, "delivery", "", "", scenario.AtLeastOnce), Order: oneOf(t, "order", "", "", scenario.Unordered)}
}

func anyExpect(t *rapid.T) scenario.Expect {
	if !rarely(t, "expects") {
		return nil
	}
	age, amount := new(millis(t, "age", 1, 2000)), oneOf(t, "amount", &scenario.Amount{Count: 20}, &scenario.Amount{Share: 0.5})
	return oneOf(t, "limits",
		scenario.Expect{"subscriber0": {AgeP99: age, AgeMax: age, QueueMax: new(100), Completed: amount, Pending: amount, Duplicates: amount}},
		scenario.Expect{"subscriber0": {AgeP99: age, Over: new(200 * ms), HeldBytes: new(scenario.Size(5000))}},
		scenario.Expect{"subscriber0/state": {Staleness: age, Replaced: amount, Sampled: amount, Stale: amount, Unaccounted: amount}},
		scenario.Expect{"subscriber0/command": {Failed: amount, Rejected: amount, Dropped: amount}})
}
