package study_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/study"
)

// hundredASecond has a subscriber that serves 100 hints a second and promises nothing.
func hundredASecond(t *testing.T, phases string, settings ...string) lab.Scenario {
	t.Helper()
	s, err := scenario.Parse("test.yaml", []byte(`
classes: [{name: hint, kind: hint}]
subscribers: [{name: slow, role: slow, service: 10ms}]
phases: `+phases))
	require.NoError(t, err)
	for _, setting := range settings {
		path, value, _ := strings.Cut(setting, "=")
		require.NoError(t, s.Set(path, value))
	}
	return s
}

const (
	steady = `[{name: steady, duration: 10s, rate: 80}]`
	// 100 a second too many for three seconds, so 300 must wait.
	spike = `[{name: spike, duration: 3s, rate: 200}, {name: quiet, duration: 5s, rate: 25}]`
)

func span(path, low, high string) study.Range { return study.Range{Path: path, Low: low, High: high} }

func simulated(t *testing.T, s lab.Scenario, vary study.Range) *study.Limit {
	t.Helper()
	limit, err := study.Search(t.Context(), lab.Simulate, s, vary)
	require.NoError(t, err)
	return limit
}

func limitText(t *testing.T, limit *study.Limit) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, limit.WriteText(&text))
	return text.String()
}

func TestSearchFindsTheLimitsThatArithmeticGives(t *testing.T) {
	for name, c := range map[string]struct {
		phases                string
		settings              []string
		vary                  study.Range
		passes, fails, reason string
	}{
		"the highest rate is the capacity": {
			steady, nil, span("steady.rate", "20", "300"), "100", "101", "still growing"},
		"the ends may come in either order, with units": {
			steady, nil, span("steady.rate", " 300/s", "20/s "), "100", "101", "still growing"},
		"a low end with too few events to judge does not hide the limit": {
			steady, []string{"expect={slow: {age_p99: 1m}}"}, span("steady.rate", "1", "300"), "100", "101", "still growing"},
		"a buffer that drops the excess does not raise the rate": {
			steady, []string{"slow.buffer.limit=2"}, span("steady.rate", "20", "300"), "100", "101", "dropped"},
		"a queue that no arithmetic predicts is still seen to grow": {
			steady, []string{"slow.policy.hint={use: reject, limit: 100000}"}, span("steady.rate", "20", "300"), "100", "101", "still growing"},
		"the smallest buffer holds the whole spike": {
			spike, nil, span("slow.buffer.limit", "1", "100000"), "300", "299", "slow dropped 1"},
		"a buffer that rejects loses events too": {
			spike, []string{"slow.buffer.on_full=reject"}, span("slow.buffer.limit", "1", "100000"), "300", "299", "slow rejected 1"},
		"an expectation says how much may be lost": {
			spike, []string{"expect={slow: {dropped: 50}}"}, span("slow.buffer.limit", "1", "100000"), "250", "249", "expect:slow:dropped"},
		"so does one of a class, in a phase": {
			spike, []string{"spike.expect={slow/hint: {dropped: 50}}"}, span("slow.buffer.limit", "1", "100000"), "250", "249", "dropped"},
		"an expectation of another phase excuses nothing": {
			spike, []string{"quiet.expect={slow: {dropped: 50}}"}, span("slow.buffer.limit", "1", "100000"), "300", "299", "slow dropped 1"},
		"the fewest workers carry the rate": {
			steady, []string{"steady.rate=450"}, span("slow.workers", "1", "64"), "5", "4", "still growing"},
		"the longest service time is the gap between events": {
			steady, []string{"steady.rate=200"}, span("slow.service", "0s", "20ms"), "5ms", "5.01ms", "still growing"},
		"work that the drain does not finish is not safe": {
			`[{name: spike, duration: 2s, burst: 50}]`, []string{"drain=1s"}, span("spike.burst", "100", "1000"), "300", "301", "backlog"},
	} {
		t.Run(name, func(t *testing.T) {
			limit := simulated(t, hundredASecond(t, c.phases, c.settings...), c.vary)

			require.Equal(t, report.Pass, limit.Verdict(), limitText(t, limit))
			require.NotNil(t, limit.Failing, limitText(t, limit))
			assert.Equal(t, []string{c.passes, c.fails}, []string{limit.Passing.Value, limit.Failing.Value}, limitText(t, limit))
			assert.Contains(t, limit.Failing.Reason, c.reason)
			assert.LessOrEqual(t, len(limit.Probes), 20)
		})
	}
}

func TestAQueueThatOnlyWandersIsNotGrowing(t *testing.T) {
	longOnSim(t)
	for seed := range 30 {
		s := hundredASecond(t, steady, "steady.arrivals=poisson", "slow.service_dist=exponential", fmt.Sprint("seed=", seed))
		limit := simulated(t, s, span("steady.rate", "40", "70"))
		assert.Nil(t, limit.Failing, "seed %d:\n%s", seed, limitText(t, limit))
	}
}

func TestWhatAPolicyShedsByDesignIsNoLoss(t *testing.T) {
	s := hundredASecond(t, steady, "slow.policy.hint={use: reject, limit: 10}")
	limit := simulated(t, s, span("steady.rate", "300", "500"))

	require.Nil(t, limit.Failing, limitText(t, limit))
	assert.Positive(t, limit.Passing.Report.Total.Subscribers["slow"].Rejected)
}

// narrowBus refuses every tenth event whose payload is over 1,000 bytes.
type narrowBus struct{ deliver func(lab.Event) }

func (b *narrowBus) Subscribe(_ context.Context, s bus.Subscriber) error {
	b.deliver = s.Deliver
	return nil
}

func (b *narrowBus) Publish(_ context.Context, e lab.Event) error {
	if len(e.Payload) > 1000 && e.ID%10 == 0 {
		return errors.New("too large")
	}
	b.deliver(e)
	return nil
}

func (*narrowBus) Close() error { return nil }

func TestWhatTheBusRefusesIsALossUnderAnyPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := hundredASecond(t, steady, "slow.policy.hint={use: reject, limit: 10}")
		limit, err := study.Search(t.Context(), lab.Run, s, span("payload", "998B", "1002B"),
			lab.InVirtualTime(), lab.WithBus(func() *narrowBus { return new(narrowBus) }))

		require.NoError(t, err)
		require.NotNil(t, limit.Failing, limitText(t, limit))
		assert.Equal(t, 1001.0, limit.Failing.Number)
		assert.Equal(t, "slow rejected 80", limit.Failing.Reason)
	})
}

func TestSearchSaysWhenTheRangeHoldsNoLimit(t *testing.T) {
	s := hundredASecond(t, steady, "expect={slow: {age_p99: 1m}}")
	for _, c := range []struct {
		low, high, says string
		verdict         report.Verdict
	}{
		{"20", "90", "The whole range passes", report.Pass},
		{"150", "300", "The whole range fails", report.Fail},
		{"1", "5", "No run from 1 to 5 could tell", report.Inconclusive},
	} {
		limit := simulated(t, s, span("steady.rate", c.low, c.high))

		assert.Equal(t, c.verdict, limit.Verdict())
		assert.Len(t, limit.Probes, 2)
		assert.Contains(t, limitText(t, limit), c.says)
	}
}

func TestAnInconclusiveProbeIsNeverSafe(t *testing.T) {
	limit := simulated(t, hundredASecond(t, steady, "expect={slow: {age_p99: 1m}}"), span("steady.rate", "1", "90"))

	assert.Equal(t, report.Inconclusive, limit.Failing.Verdict)
	assert.EqualValues(t, 100, limit.Passing.Report.Total.Published, "the fewest that a p99 is judged on")
	assert.Contains(t, limitText(t, limit), "the limit may lie further")
}

func TestWithinTradesPrecisionForRuns(t *testing.T) {
	s, vary := hundredASecond(t, spike), span("slow.buffer.limit", "1", "100000")
	exact := simulated(t, s, vary)
	var heard []study.Probe
	vary.Within, vary.OnProbe = 0.25, func(p study.Probe) { heard = append(heard, p) }
	rough := simulated(t, s, vary)

	assert.Less(t, len(rough.Probes), len(exact.Probes))
	assert.GreaterOrEqual(t, rough.Passing.Number, 300.0)
	assert.LessOrEqual(t, rough.Passing.Number, 1.25*rough.Failing.Number)
	assert.Equal(t, rough.Probes, heard)
}

func TestSearchMeasuresAHandlerOfYourOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fiftyASecond := func(context.Context, lab.Event) error {
			time.Sleep(20 * time.Millisecond)
			return nil
		}
		limit, err := study.Search(t.Context(), lab.Run, hundredASecond(t, steady), span("steady.rate", "20", "90"),
			lab.InVirtualTime(), lab.WithHandler("slow", fiftyASecond))

		require.NoError(t, err)
		assert.InDelta(t, 50, limit.Passing.Number, 1, limitText(t, limit))
	})
}

func TestABadRangeIsRefusedBeforeAnyRun(t *testing.T) {
	never := func(context.Context, lab.Scenario, ...lab.Option) (*lab.Report, error) {
		return nil, errors.New("it ran")
	}
	for want, vary := range map[string]study.Range{
		"did you mean":         span("steady.rte", "1", "2"),
		"is not a quantity":    span("slow.role", "1", "2"),
		"negative":             span("steady.rate", "-1", "2"),
		"no unit":              span("slow.service", "1ms", "20"),
		"two different values": span("steady.rate", "5", "5/s"),
		"with steady.rate=0":   span("steady.rate", "0", "100"),
		"within 150%":          {Path: "steady.rate", Low: "1", High: "2", Within: 1.5},
	} {
		_, err := study.Search(t.Context(), never, hundredASecond(t, steady), vary)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, fmt.Sprint(err), "it ran")
	}
}

func TestAnInterruptedSearchKeepsItsWholeProbes(t *testing.T) {
	for whole := range 4 {
		ctx, interrupt := context.WithCancel(t.Context())
		runs := 0
		run := func(ctx context.Context, s lab.Scenario, options ...lab.Option) (*lab.Report, error) {
			if runs++; runs > whole {
				interrupt()
			}
			return lab.Simulate(ctx, s, options...)
		}
		limit, err := study.Search(ctx, run, hundredASecond(t, steady), span("steady.rate", "20", "300"))
		interrupt()

		require.NoError(t, err)
		assert.Len(t, limit.Probes, whole)
		assert.Equal(t, report.Inconclusive, limit.Verdict())
		assert.Contains(t, limitText(t, limit), "interrupted")
	}
}

// A mild overload never builds the queue at which the controller would step in.
func TestSearchSaysWhenASettingIsNotMonotonic(t *testing.T) {
	s := hundredASecond(t, `[{name: controlled, duration: 20s, rate: 80}]`,
		"slow.policy.hint={ttl: 100ms}", "slow.controller={kind: adaptive, enter: {queue: 1000, age_p99: 1h}}")
	for _, high := range []string{"1000", "2000"} {
		limit := simulated(t, s, span("controlled.rate", "20", high))

		require.True(t, limit.NotMonotonic, limitText(t, limit))
		assert.Equal(t, []string{"100", "101"}, []string{limit.Passing.Value, limit.Failing.Value})
		assert.Contains(t, limitText(t, limit), "controlled.rate is not monotonic: it is safe from 20 to 100, then not safe from 101 to")
	}
	assert.False(t, simulated(t, s, span("controlled.rate", "20", "140")).NotMonotonic)
}
