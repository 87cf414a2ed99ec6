package scenario_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestDefaultsAreThoseOfTheReferenceProfile(t *testing.T) {
	full := profile(t, "sustained-60s")
	bare := full.Clone()
	bare.Seed, bare.Window, bare.Payload, bare.Classes, bare.SLO = nil, 0, nil, nil, scenario.SLO{}
	bare.Subscribers[2].Controller = &scenario.Controller{}
	full, bare = resolved(t, full), resolved(t, bare)
	assert.Equal(t, full.SLOs(), bare.SLOs())
	bare.SLO = full.SLO
	assert.Equal(t, full, bare)
}

func TestResolveFillsInACopyAndIsIdempotent(t *testing.T) {
	const text = `classes: [{name: state}, {name: hint}, {name: command}]
tenants: [{name: a}, {name: b}]
subscribers:
  - {name: worker, policy: {hint: {use: sample}}, buffer: {limit: 1}, retry: {}, faults: [{at: 0, stall: 1s}]}
phases: [{name: Baseline, duration: 1s, burst: 1}]
`
	s := parsed(t, text)
	got := resolved(t, s)

	pass := scenario.Policy{Use: scenario.Pass, Admit: scenario.BySubscriber, Order: scenario.Oldest}
	sample := pass
	sample.Use, sample.KeepOneIn = scenario.Sample, 5
	assert.Equal(t, scenario.Scenario{
		Format: 1, Name: "unnamed", Seed: new(uint64(7007)), Window: second, Payload: new(scenario.Size(100)),
		Topic: "events", Report: scenario.Full, Drain: new(30 * second),
		Classes: []scenario.Class{
			{Name: "state", Kind: scenario.State, Share: 1, Keys: 2000, KeyName: "key", KeyOrder: scenario.Cycle},
			{Name: "hint", Kind: scenario.Hint, Share: 1, Keys: 500, KeyName: "key", KeyOrder: scenario.Cycle},
			{Name: "command", Kind: scenario.Command, Share: 1, KeyOrder: scenario.Cycle},
		},
		Tenants: []scenario.Tenant{{Name: "a", Share: 1}, {Name: "b", Share: 1}},
		Subscribers: []scenario.Subscriber{{
			Name: "worker", Role: scenario.Healthy, ServiceDist: scenario.Fixed, Workers: 1,
			Policy: map[string]scenario.Policy{"state": pass, "hint": sample, "command": pass},
			Buffer: &scenario.Buffer{Limit: 1, OnFull: scenario.DropNewest},
			Retry:  &scenario.Retry{Attempts: 3},
			Faults: []scenario.Fault{{Stall: second, Layer: scenario.Handler}},
		}},
		Phases: []scenario.Phase{{Name: "Baseline", Role: scenario.Baseline, Duration: second, Burst: 1, Control: new(true), Arrivals: scenario.Even}},
		SLO:    scenario.SLO{Progress: 10 * second},
	}, got)
	assert.Equal(t, got, resolved(t, got))
	assert.Equal(t, parsed(t, text), s)
}

func TestAZeroThatOneMightMeanIsKept(t *testing.T) {
	s := resolved(t, parsed(t, "seed: 0\npayload: 0\ndrain: 0\n"+oneSubscriber+onePhase))
	assert.Zero(t, *s.Seed)
	assert.Zero(t, *s.Payload)
	assert.Zero(t, *s.Drain)
}

func TestAnSLOIsZeroExactlyWhenItHasNothingToJudge(t *testing.T) {
	type judged struct{ healthy, controlled, staleness, recovery bool }
	for name, c := range map[string]struct {
		settings []string
		want     judged
	}{
		"everything":          {nil, judged{true, true, true, true}},
		"a brief report":      {[]string{"report", "brief"}, judged{}},
		"nobody healthy":      {[]string{"healthy_a.role", "slow", "healthy_b.role", "slow"}, judged{false, true, true, true}},
		"nobody slow":         {[]string{"slow_c.role", "healthy"}, judged{healthy: true}},
		"no controlled phase": {[]string{"controlled.role", "overload"}, judged{healthy: true, recovery: true}},
		"no recovery phase":   {[]string{"recovery.role", "baseline"}, judged{true, true, true, false}},
		"no state":            {[]string{"dashboard.kind", "hint"}, judged{true, true, false, true}},
		"only a warm-up":      {[]string{"phases", "[{name: warmup, duration: 1s, rate: 1}]"}, judged{}},
	} {
		t.Run(name, func(t *testing.T) {
			s := set(t, profile(t, "sustained-60s"), c.settings...)
			_, err := s.Resolve()
			if c.settings != nil {
				assert.ErrorContains(t, err, "has nothing to judge", "the profile writes every limit")
			}
			slo := resolved(t, set(t, s, "slo", "null")).SLOs()[0]
			assert.Equal(t, c.want, judged{slo.HealthyAgeP99 > 0, slo.ControlledAgeP99 > 0, slo.ControlledStaleness > 0, slo.Recovery != scenario.RecoverySLO{}})
			assert.Equal(t, c.want.controlled, slo.Settle != nil)
		})
	}
}

func TestADefaultSettleShrinksToFitAndAWrittenOneIsRefused(t *testing.T) {
	s := set(t, profile(t, "sustained-60s"), "controlled.duration", "5s")
	_, err := s.Resolve()
	assert.EqualError(t, err, `slo.settle: 15s leaves nothing to judge of phase "controlled", which lasts 5s; lengthen the phase, or set slo.settle lower, such as 2.5s`)
	assert.Equal(t, 2500*ms, *resolved(t, set(t, s, "slo.settle", "null")).SLO.Settle)
}

func TestDefaultThresholdsForLeavingStayBelowThoseForEntering(t *testing.T) {
	s := resolved(t, parsed(t, onePhase+"subscribers: [{name: a, controller: {enter: {age_p99: 100ms, queue: 500}}}]"))
	assert.Equal(t, scenario.Thresholds{AgeP99: 30 * ms, Windows: 5, Queue: 50}, s.Subscribers[0].Controller.Leave)
}

func TestGoValuesAreHeldToTheRulesOfFiles(t *testing.T) {
	_, err := scenario.Scenario{
		Window: -second,
		Subscribers: []scenario.Subscriber{
			{Name: "a", Role: "Slow", Workers: -1, Fail: math.NaN()},
			{Name: "b", Policy: map[string]scenario.Policy{"command": {Use: scenario.Sample}}},
		},
		Phases: []scenario.Phase{
			{Name: "p", Duration: math.MaxInt64, Rate: math.Inf(1)},
			{Name: "q", Recorded: []scenario.Arrival{{Class: "hnt"}}},
		},
		Expect: scenario.Expect{"a": {Dropped: &scenario.Amount{Count: 1, Share: 0.5}}},
	}.Resolve()
	for _, want := range []string{
		"window: -1s is negative", `a.role: "Slow" is not one of the choices`, "a.workers: -1 is negative", "a.fail: is not a number",
		"b.policy.command.use: sample would lose", "p.duration: 2562047h47m16.854775807s is past the limit", "p.rate: +Inf is past the limit",
		`q.recorded: at 0s: there is no class "hnt"`, "expect.a.dropped: has both",
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestDuringAppliesAPhasesSettingsToThatPhaseAlone(t *testing.T) {
	s, err := scenario.Load(format1)
	require.NoError(t, err)
	s = resolved(t, s)
	want := s.Clone()
	assert.Equal(t, want, s.During(0))

	want.Subscribers[0].Workers = 8
	want.Subscribers[1].Service, want.Subscribers[1].Fail = 2500*time.Microsecond, 0
	want.Classes[1].Share = 30
	assert.Equal(t, want, s.During(5))
	assert.Equal(t, 4, s.During(6).Subscribers[0].Workers)
	assert.Equal(t, 20.0, s.Classes[1].Share)
}

func TestALimitOnOneCopyOverridesThatOnItsGroup(t *testing.T) {
	s := parsed(t, onePhase+`subscribers: [{name: w, count: 2}, {name: wide, count: 1}]
expect:
  w: {queue_max: 10, age_max: 1s}
  w-2: {queue_max: 20}
  w/hint: {queue_max: 5}
`)
	members := s.Members()
	require.Len(t, members, 3)
	hint := scenario.Limits{QueueMax: new(5)}
	assert.Equal(t, map[string]scenario.Limits{"": {QueueMax: new(10), AgeMax: new(second)}, "hint": hint}, s.Expect.For(members[0]))
	assert.Equal(t, map[string]scenario.Limits{"": {QueueMax: new(20), AgeMax: new(second)}, "hint": hint}, s.Expect.For(members[1]))
	assert.Empty(t, s.Expect.For(members[2]))
	assert.Equal(t, scenario.Copy{Subscriber: scenario.Subscriber{Name: "wide-1", Count: 1}, Group: "wide", Index: 1}, members[2])
}

func TestAShareOfThePublishedHasNoRoundingError(t *testing.T) {
	assert.Equal(t, 7.0, scenario.Amount{Share: 0.07}.Of(100))
	assert.Equal(t, 29.0, scenario.Amount{Share: 0.29}.Of(100))
	assert.Equal(t, 0.5, scenario.Amount{Share: 0.05}.Of(10))
	assert.Equal(t, 3.0, scenario.Amount{Count: 3}.Of(100))
}

func TestSizesAreDecimalOrBinaryAsTheirUnitSays(t *testing.T) {
	for text, want := range map[string]scenario.Size{"100": 100, "10kB": 10_000, "10 KiB": 10_240, "10kb": 10_000, "1.5MiB": 3 << 19, "1_000 B": 1000, "1.001kB": 1001, "2 bytes": 2} {
		got, err := scenario.ParseSize(text)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "-1", "1,5kB", "0.5", "1.000 B", "kB", "9EiB", "NaN"} {
		_, err := scenario.ParseSize(text)
		assert.Error(t, err, text)
	}
}
