package pressurelab_test

import (
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestTheGeneratorsDrawEveryField(t *testing.T) {
	drawn := map[string]bool{}
	for seed := range 400 {
		s := rapid.Custom(anything).Example(seed)
		if _, err := s.Resolve(); err == nil {
			noteFields(reflect.ValueOf(s), drawn)
		}
	}
	// Loading turns a file into other fields, and only a broker reads its options.
	notDrawn := []string{"Class.Body", "Phase.Trace", "Phase.Rates", "Phase.Column", "Phase.RatesAre", "Subscriber.ServiceFile", "Subscriber.ServiceColumn", "Scenario.BusOptions", "Subscriber.BusOptions"}
	for field, some := range drawn {
		assert.True(t, some || slices.Contains(notDrawn, field), "no valid scenario has %s: draw it in generators_test.go", field)
	}
}

// noteFields records which fields of a scenario file are set somewhere in a value.
func noteFields(v reflect.Value, set map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), set)
	case reflect.Slice, reflect.Map:
		for _, each := range v.Seq2() {
			noteFields(each, set)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if name, tag := v.Type().Name()+"."+field.Name, field.Tag.Get("yaml"); tag != "" && tag != "-" {
				if set[name] = set[name] || !value.IsZero(); !value.IsZero() {
					noteFields(value, set)
				}
			}
		}
	}
}

// anyScenario has subscribers that cannot affect one another, so the two drivers end every event alike.
func anyScenario(t *rapid.T) lab.Scenario {
	s := lab.Scenario{
		Seed: new(rapid.Uint64Range(0, 999).Draw(t, "seed")), Window: 100 * time.Millisecond,
		Drain: new(oneOf(t, "drain", time.Minute, 50*time.Millisecond)),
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
		s.Subscribers = append(s.Subscribers, anySubscriber(t, "subscriber"+strconv.Itoa(i), s))
	}
	for i := range rapid.IntRange(1, 3).Draw(t, "phases") {
		s.Phases = append(s.Phases, anyPhase(t, "phase"+strconv.Itoa(i)))
	}
	return s
}

// anySystem adds topics, a stage, resends, a pool, links and members to any scenario.
func anySystem(t *rapid.T) lab.Scenario {
	s := anyScenario(t)
	s.Publishers, s.Resources = oneOf(t, "publishers", 0, 3), []scenario.Resource{{Name: "pool", Slots: oneOf(t, "slots", 1, 4)}}
	command := &s.Classes[2]
	command.Keys, command.Payload = oneOf(t, "command keys", 0, 7), oneOf(t, "payload", nil, new(scenario.Size(2000)))
	command.Resend = oneOf(t, "resend", nil, &scenario.Resend{Timeout: 40 * time.Millisecond},
		&scenario.Resend{Timeout: 15 * time.Millisecond, Attempts: 4, Backoff: 2, Jitter: 0.2, Budget: 0.2})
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
		sub.Link = oneOf(t, "link", nil, nil, &scenario.Link{Delay: 3 * time.Millisecond, Bandwidth: 400_000})
		if sub.Name != "sink" {
			sub.ServiceOf = oneOf(t, "service of", nil, map[string]time.Duration{"command": 9 * time.Millisecond})
		}
		at := millis(t, "at", 0, 299)
		sub.Faults = append(sub.Faults, oneOf(t, "more faults", nil, []scenario.Fault{{At: at, Away: 150 * time.Millisecond}}, []scenario.Fault{{At: at, Poison: 2}})...)
		if rapid.Bool().Draw(t, "shared") {
			share(t, sub)
		} else if sub.Retry != nil && sub.Retry.AckDeadline == 0 {
			sub.Retry = &scenario.Retry{Attempts: 3, Backoff: 2 * time.Millisecond, Mode: oneOf(t, "mode", scenario.Requeue, scenario.InPlace), Jitter: 0.5}
		}
	}
	if slices.ContainsFunc(s.Subscribers, func(sub scenario.Subscriber) bool { return sub.Uses != "" }) {
		return s
	}
	s.Resources = nil
	return s
}

// anything adds to any system every field that is left, those that judge it included.
func anything(t *rapid.T) lab.Scenario {
	const ms = time.Millisecond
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

func vary(t *rapid.T, sub *scenario.Subscriber, phases []scenario.Phase) {
	if rarely(t, "takes no time") {
		sub.Role, sub.Service, sub.ServiceDist, sub.ServiceOf, sub.Fail = scenario.Healthy, 0, "", nil, 0
	}
	sub.CommandsFirst, sub.Guarantee = rarely(t, "commands first"), anyGuarantee(t)
	if sub.Retry != nil && sub.Retry.Backoff > 0 {
		sub.Retry.MaxBackoff = oneOf(t, "max backoff", 0, 20*time.Millisecond)
	}
	if c := sub.Controller; c != nil && rapid.Bool().Draw(t, "by age") {
		c.Enter.AgeP99, c.Leave.AgeP99 = 80*time.Millisecond, 20*time.Millisecond
	}
	for i, f := range sub.Faults {
		if f.Stall > 0 {
			sub.Faults[i].Layer = oneOf(t, "layer", "", scenario.Connection)
		}
	}
	if sub.Consume == nil {
		sub.Bound = oneOf(t, "bound", nil, nil, &scenario.Bound{Bytes: 30_000},
			&scenario.Bound{Events: 20, WhenFull: scenario.Wait}, &scenario.Bound{Events: 20, WhenFull: scenario.ShedOldest})
		return
	}
	for i := range phases {
		if members := oneOf(t, "members", "", "1", "5"); members != "" {
			phases[i].Set = map[string]string{sub.Name + ".members": members}
		}
	}
}

// inProduction adds measured times, a downstream that pushes back, a route for failures, an autoscaler and deploys.
func inProduction(t *rapid.T, s *lab.Scenario) {
	const ms = time.Millisecond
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
	const ms = time.Millisecond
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
		scenario.Expect{"subscriber0": {AgeP99: age, Over: new(200 * time.Millisecond), HeldBytes: new(scenario.Size(5000))}},
		scenario.Expect{"subscriber0/state": {Staleness: age, Replaced: amount, Sampled: amount, Stale: amount, Unaccounted: amount}},
		scenario.Expect{"subscriber0/command": {Failed: amount, Rejected: amount, Dropped: amount}})
}

func share(t *rapid.T, sub *scenario.Subscriber) {
	const ms = time.Millisecond
	sub.Count, sub.Members = 0, oneOf(t, "members", 1, 3)
	sub.Consume = &scenario.Consume{Prefetch: oneOf(t, "prefetch", 8, 30), Ack: oneOf(t, "ack", scenario.AckAfter, scenario.AckBefore), Attempts: oneOf(t, "attempts", 0, 2, 5)}
	if c := sub.Consume; rapid.Bool().Draw(t, "log") {
		c.Kind, c.Partitions, c.Eager = scenario.Log, oneOf(t, "partitions", 1, 5), rapid.Bool().Draw(t, "eager")
		c.CommitEvery, c.Rebalance = oneOf(t, "commits", 0, 70*ms), oneOf(t, "rebalance", 0, 30*ms)
		c.PollLimit, c.Session = oneOf(t, "poll limit", 0, 150*ms), oneOf(t, "session", 50*ms, 400*ms)
		sub.Buffer = oneOf(t, "retention", nil, &scenario.Buffer{Limit: 100, OnFull: scenario.DropOldest})
	} else if c.Ack == scenario.AckAfter {
		c.AckWait, c.NackDelay, c.MaxUnacked = oneOf(t, "ack wait", 0, 120*ms), oneOf(t, "nack delay", 0, 20*ms), oneOf(t, "max unacked", 0, 10)
	}
	if sub.Buffer != nil && sub.Buffer.OnFull == scenario.Disconnect {
		sub.Buffer = nil
	}
	if sub.Retry != nil && sub.Retry.AckDeadline > 0 {
		sub.Retry = nil
	}
	if p := sub.Policy["command"]; p.Admit == scenario.ByPublisher || rapid.Bool().Draw(t, "plain") {
		sub.Policy, sub.Controller = nil, nil
	}
	// Or a member that has lost its partitions handles what its successor has passed, which is truly out of order.
	if sub.Policy != nil || sub.Buffer != nil || sub.Consume.Ack == scenario.AckBefore {
		sub.Consume.PollLimit = 0
	}
	for i := range sub.Faults {
		sub.Faults[i].Members = oneOf(t, "befalls", nil, &scenario.Ordinals{1})
	}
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

func anySubscriber(t *rapid.T, name string, s lab.Scenario) scenario.Subscriber {
	type policy = scenario.Policy
	sub := scenario.Subscriber{
		Name: name, Role: scenario.Slow, Count: oneOf(t, "count", 0, 0, 2), Workers: oneOf(t, "workers", 1, 2, 5),
		Service: millis(t, "service", 1, 12), Fail: oneOf(t, "fail", 0, 0, 0.3),
		ServiceDist: oneOf(t, "spread", scenario.Fixed, scenario.Exponential, scenario.Lognormal),
		Batch:       oneOf(t, "batch", nil, nil, &scenario.Batch{Size: 4}, &scenario.Batch{Size: 8, Wait: 7 * time.Millisecond}),
		Retry: oneOf(t, "retry", nil, &scenario.Retry{Attempts: 2, Backoff: 9 * time.Millisecond},
			&scenario.Retry{Attempts: 3, AckDeadline: 5 * time.Millisecond}),
		Policy: map[string]policy{
			"state": oneOf(t, "state", policy{}, policy{Use: scenario.Coalesce}, policy{Use: scenario.Reject, Limit: 9},
				policy{Use: scenario.Coalesce, Order: scenario.Busiest, MaxWait: time.Second}, policy{Use: scenario.Durable}),
			"hint": oneOf(t, "hint", policy{}, policy{Use: scenario.Sample, KeepOneIn: 3, TTL: 30 * time.Millisecond},
				policy{Use: scenario.Coalesce, Always: true}, policy{Use: scenario.Durable, TTL: 30 * time.Millisecond}),
			"command": oneOf(t, "command", policy{Use: scenario.Durable}, policy{}, policy{Use: scenario.Reject},
				policy{Use: scenario.Durable, Always: true, Limit: 20}, policy{Use: scenario.Durable, Admit: scenario.ByPublisher}),
		},
	}
	if kind := oneOf(t, "controller", "", scenario.Hysteresis, scenario.Adaptive); kind != "" {
		sub.Controller = &scenario.Controller{
			Kind: kind, Enter: scenario.Thresholds{Queue: 30, Windows: 1}, Leave: scenario.Thresholds{Queue: 25, Windows: 1},
		}
	}
	if rapid.Bool().Draw(t, "buffered") {
		sub.Buffer = &scenario.Buffer{Limit: oneOf(t, "limit", 1, 50), OnFull: oneOf(t, "on full",
			scenario.DropNewest, scenario.DropOldest, scenario.RejectNewest, scenario.Block, scenario.Disconnect)}
		if sub.Buffer.OnFull != scenario.Block {
			sub.Buffer.Wait = millis(t, "wait", 0, 3)
		}
		if sub.Buffer.OnFull == scenario.Disconnect {
			sub.Buffer.Reconnect = millis(t, "reconnect", 0, 200)
		}
	}
	if s.Tenants != nil && rapid.Bool().Draw(t, "budgeted") {
		sub.Budgets = map[string]float64{"quiet": 50, "loud": 50}
	}
	for range rapid.IntRange(0, 3).Draw(t, "faults") {
		at, length := millis(t, "at", 0, 299), millis(t, "length", 1, 200)
		sub.Faults = append(sub.Faults, oneOf(t, "fault", scenario.Fault{At: at, Stall: length}, scenario.Fault{At: at, Crash: length, Aim: oneOf(t, "aim", 0, length)}))
	}
	return sub
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func rarely(t *rapid.T, label string) bool { return oneOf(t, label, false, false, false, true) }

func millis(t *rapid.T, label string, least, most int) time.Duration {
	return time.Duration(rapid.IntRange(least, most).Draw(t, label)) * time.Millisecond
}
