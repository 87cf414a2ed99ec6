package study_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/study"
)

// drifting simulates a machine on which one setting differs from run to run.
func drifting(path string, values ...string) study.Runner {
	return func(ctx context.Context, s lab.Scenario, options ...lab.Option) (*lab.Report, error) {
		if err := s.Set(path, values[0]); err != nil {
			return nil, err
		}
		values = values[1:]
		r, err := lab.Simulate(ctx, s, options...)
		if err == nil {
			r.Clock = report.Real
		}
		return r, err
	}
}

func spreadText(t *testing.T, spread *study.Spread) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, spread.WriteText(&text))
	return text.String()
}

func TestRepeatHoldsEachFigureToItsTolerance(t *testing.T) {
	// With workers to spare, an event's age is its service time.
	s := hundredASecond(t, `[{name: steady, duration: 20s, rate: 100}]`, "slow.workers=100")
	for name, c := range map[string]struct {
		run     study.Runner
		tooWide string
	}{
		"throughput 1.5% apart": {drifting("steady.rate", "100", "101.5", "101"), ""},
		"throughput 2.5% apart": {drifting("steady.rate", "100", "102.5", "101"), "completed/s"},
		"ages 19 ms apart":      {drifting("slow.service", "10ms", "1ms", "20ms"), ""},
		"ages 21 ms apart":      {drifting("slow.service", "10ms", "1ms", "22ms"), "age_p99_ms"},
		"ages 9% apart":         {drifting("slow.service", "545ms", "500ms", "520ms"), ""},
		"ages 11% apart":        {drifting("slow.service", "555ms", "500ms", "520ms"), "age_p99_ms"},
	} {
		t.Run(name, func(t *testing.T) {
			spread, err := study.Repeat(t.Context(), c.run, s, 3)
			require.NoError(t, err)

			require.Len(t, spread.Figures, 4)
			for _, f := range spread.Figures {
				assert.Equal(t, f.Name != c.tooWide, f.Steady(), "%+v", f)
			}
			assert.Equal(t, c.tooWide == "", spread.Verdict == report.Pass)
			assert.Equal(t, c.tooWide != "", spread.Verdict == report.Fail)
			assert.Equal(t, c.tooWide != "", strings.Contains(spreadText(t, spread), "TOO WIDE"))
		})
	}
}

func TestRunsThatFailAlikeStillFail(t *testing.T) {
	spread, err := study.Repeat(t.Context(), lab.Simulate, hundredASecond(t, spike, "expect={slow: {queue_max: 10}}"), 2)

	require.NoError(t, err)
	assert.Equal(t, report.Fail, spread.Verdict)
	assert.Contains(t, spreadText(t, spread), "run 2: fail (seed 7008)\n  expect:slow:queue_max fail")
}

func TestTooFewEventsProveNoSteadiness(t *testing.T) {
	spread, err := study.Repeat(t.Context(), lab.Simulate, hundredASecond(t, steady, "steady.rate=5"), 2)

	require.NoError(t, err)
	assert.Equal(t, report.Inconclusive, spread.Verdict)
	assert.Contains(t, spreadText(t, spread), "nothing to compare")
}

func TestARunThatWasCutShortIsNotCompared(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	runs := 0
	run := func(ctx context.Context, s lab.Scenario, options ...lab.Option) (*lab.Report, error) {
		if runs++; runs == 3 {
			interrupt()
		}
		return lab.Simulate(ctx, s, options...)
	}
	spread, err := study.Repeat(ctx, run, hundredASecond(t, steady), 10)

	require.NoError(t, err)
	require.Len(t, spread.Runs, 3)
	assert.Equal(t, report.Interrupted, spread.Runs[2].Ending.Reason)
	assert.Contains(t, spreadText(t, spread), "runs=3 figures=4 too_wide=0 INCONCLUSIVE")
}

func TestRepeatNeedsTwoRunsThatStart(t *testing.T) {
	_, err := study.Repeat(t.Context(), lab.Simulate, hundredASecond(t, steady), 1)
	assert.ErrorContains(t, err, "at least 2 runs")

	unreachable := errors.New("no broker")
	cannotStart := func(context.Context, lab.Scenario, ...lab.Option) (*lab.Report, error) { return nil, unreachable }
	_, err = study.Repeat(t.Context(), cannotStart, hundredASecond(t, steady), 2)
	assert.ErrorIs(t, err, unreachable)
}

func TestRepeatOnSimShowsWhatTheSeedDecides(t *testing.T) {
	s := parsed(t, commands+`
subscribers: [{name: s, role: slow, service: 10ms, service_dist: exponential}]
phases: [{name: overload, duration: 10s, rate: 90, arrivals: poisson}]`)
	spread, err := study.Repeat(t.Context(), lab.Simulate, s, 6)
	require.NoError(t, err)
	assert.Equal(t, report.Pass, spread.Verdict)
	assert.Regexp(t, `age_p99_ms .* depends on the seed`, spreadText(t, spread))

	// A limit that only the luckier seeds keep.
	ages := spread.Figures[len(spread.Figures)-1]
	require.NoError(t, s.Set("expect.s.age_p99", report.Millis((ages.Min+ages.Max)/2).Duration().String()))
	spread, err = study.Repeat(t.Context(), lab.Simulate, s, 6)
	require.NoError(t, err)
	assert.Equal(t, report.Fail, spread.Verdict)
	assert.Regexp(t, `run \d: pass`, spreadText(t, spread))
}
