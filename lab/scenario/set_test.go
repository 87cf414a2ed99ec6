package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// set takes paths and values in turn.
func set(t *testing.T, s scenario.Scenario, settings ...string) scenario.Scenario {
	t.Helper()
	for i := 0; i < len(settings); i += 2 {
		require.NoError(t, s.Set(settings[i], settings[i+1]))
	}
	return s
}

func TestSetChangesOneSettingAndNoCopy(t *testing.T) {
	type S = scenario.Scenario
	for _, c := range []struct {
		path, value string
		want        func(*S)
	}{
		{"payload", "10 KiB", func(s *S) { *s.Payload = 10240 }},
		{"topic", "a: b # c", func(s *S) { s.Topic = "a: b # c" }},
		{"topic", `"null"`, func(s *S) { s.Topic = "null" }},
		{"spike.rate", "5_000/s", func(s *S) { s.Phases[4].Rate = 5000 }},
		{"warmup.control", "true", func(s *S) { *s.Phases[0].Control = true }},
		{"typing.share", "50%", func(s *S) { s.Classes[1].Share = 50 }},
		{"acme.share", "10", func(s *S) { s.Tenants[0].Share = 10 }},
		{"slo.settle", "1s", func(s *S) { *s.SLO.Settle = second }},
		{"slo.recovery.queue", "7", func(s *S) { s.SLO.Recovery.Queue = 7 }},
		{"search.controller.enter.queue", "900", func(s *S) { s.Subscribers[1].Controller.Enter.Queue = 900 }},
		{"search.budgets.acme", "60/min", func(s *S) { s.Subscribers[1].Budgets["acme"] = 1 }},
		{"search.buffer.limit", "9", func(s *S) { s.Subscribers[1].Buffer = &scenario.Buffer{Limit: 9} }},
		{"cache.policy.typing.ttl", "1s", func(s *S) { s.Subscribers[0].Policy = map[string]scenario.Policy{"typing": {TTL: second}} }},
		{"search.policy.price.use", "pass", func(s *S) { s.Subscribers[1].Policy["price"] = scenario.Policy{Use: scenario.Pass} }},
		{"search.policy.price.order", "oldest", func(s *S) {
			s.Subscribers[1].Policy["price"] = scenario.Policy{Use: scenario.Coalesce, Order: scenario.Oldest}
		}},
		{"audit.faults.1.stall", "2s", func(s *S) { s.Subscribers[2].Faults[0].Stall = 2 * second }},
		{"cache.faults.1", "{at: 1s, crash: 1s}", func(s *S) { s.Subscribers[0].Faults = []scenario.Fault{{At: second, Crash: second}} }},
		{"controlled.set.search.service", "1ms", func(s *S) { s.Phases[5].Set["search.service"] = "1ms" }},
		{"expect.cache.pending", "3", func(s *S) { s.Expect["cache"].Pending.Count = 3 }},
		{"replay.trace", "other.csv", func(s *S) { s.Phases[2].Trace, s.Phases[2].Recorded = "other.csv", nil }},
		{"search.controller", "null", func(s *S) { s.Subscribers[1].Controller = nil }},
		{"expect.cache", "null", func(s *S) { delete(s.Expect, "cache") }},
		{"audit.faults.1", "null", func(s *S) { s.Subscribers[2].Faults = s.Subscribers[2].Faults[1:] }},
	} {
		t.Run(c.path+"="+c.value, func(t *testing.T) {
			original, err := scenario.Load(format1)
			require.NoError(t, err)
			want := original.Clone()
			got := set(t, original, c.path, c.value)
			assert.Equal(t, want, original, "a copy changed")
			c.want(&want)
			assert.Equal(t, want, got)
		})
	}
}

func TestSetReachesTheClassesAndSharesThatWereLeftToDefaults(t *testing.T) {
	shares := func(s scenario.Scenario) (shares []float64) {
		for _, class := range resolved(t, s).Classes {
			shares = append(shares, class.Share)
		}
		return shares
	}
	assert.Equal(t, []float64{80, 40, 5}, shares(set(t, profile(t, "smoke"), "hint.share", "40")))

	equal := parsed(t, "classes: [{name: hint}, {name: command}]\n"+oneSubscriber+onePhase)
	assert.Equal(t, []float64{3, 1}, shares(set(t, equal, "hint.share", "3")))

	last := set(t, equal, "hint.share", "0")
	assert.ErrorContains(t, last.Set("command.share", "0"), "would leave every share at zero")
}

func TestABadSettingSaysWhatWasMeantAndChangesNothing(t *testing.T) {
	for _, c := range [][3]string{
		{"overlaod.rate", "1", `did you mean "overload"?`},
		{"paylod", "1", `did you mean "payload"?`},
		{"slow_c.buffer.limt", "1", `did you mean "limit"?`},
		{"rate", "1", `say whose it is, as in "warmup.rate"`},
		{"phases.overload.rate", "1", `write "overload.rate"`},
		{"slow_c", "1", "is only a name"},
		{"payload.size", "1", "payload is a single value"},
		{"slow_c.faults.3.at", "1s", "use 1 to add one"},
		{"slow_c.faults.first.at", "1s", "count from 1"},
		{"slow_c.buffer", "10", "needs a mapping"},
		{"slow_c.buffer", "{limit: ten}", `slow_c.buffer: limit: "ten" is not a whole number`},
		{"slow_c.buffer.limit", "0", "cannot be zero"},
		{"overload.duration", "30", "has no unit"},
		{"overload.rate", "-5", "overload.rate: -5 is negative"},
		{"overload.rate", "", "has no value"},
		{"", "1", "there is no field"},
	} {
		s := profile(t, "sustained-60s")
		assert.ErrorContains(t, s.Set(c[0], c[1]), c[2])
		assert.Equal(t, profile(t, "sustained-60s"), s)
	}
}

func TestAPathWithTwoMeaningsIsRefused(t *testing.T) {
	s := parsed(t, onePhase+"subscribers: [{name: a}, {name: a.policy.hint}, {name: a.budgets}]")
	assert.ErrorContains(t, s.Set("a.budgets.workers", "2"), "rename one of them")
	assert.Equal(t, 2, set(t, s, "a.policy.hint.workers", "2").Subscribers[1].Workers)
}

func TestANumberGoesFromTextToFloatAndBack(t *testing.T) {
	s := profile(t, "sustained-60s")
	for _, c := range []struct {
		path, text string
		value      float64
		whole      bool
		near       string // the text of 1.25 times the value
	}{
		{"overload.rate", "50/s", 50, false, "62.5"},
		{"slow_c.buffer.limit", "1_001", 1001, true, "1251"},
		{"payload", "4KiB", 4096, true, "5KiB"},
		{"slow_c.service", "2ms", 0.002, false, "2.5ms"},
		{"slow_c.fail", "50%", 0.5, false, "0.625"},
		{"hint.share", "20%", 20, false, "25"},
	} {
		n, err := s.Number(c.path)
		require.NoError(t, err)
		value, err := n.Parse(c.text)
		require.NoError(t, err)
		assert.Equal(t, c.value, value)
		assert.Equal(t, c.whole, n.Whole())
		assert.Equal(t, c.near, n.Format(1.25*value))
		assert.Equal(t, set(t, s, c.path, c.text), set(t, s, c.path, n.Format(value)))
		_, err = n.Parse("lots")
		assert.Error(t, err)
	}
	for _, path := range []string{"topic", "seed", "slow_c.buffer", "overload.control"} {
		_, err := s.Number(path)
		assert.ErrorContains(t, err, "is not a quantity")
	}
}
