//go:build pressure

package pressurelab_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/study"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/watch"
)

var safety = flag.Bool("safety", false, "judge the sustained profile's safety alone, as a busy machine can")

// This is the only test that "-run Sustained" matches. It takes two and a half minutes.
func TestSustainedOverloadIsSurvivedOnTheRealClock(t *testing.T) {
	s := labtest.Profile(t, "sustained-60s")
	if *safety {
		s.Report, s.SLO = scenario.Brief, scenario.SLO{}
	}
	r := labtest.Run(t, s)
	fmt.Print(text(t, r))

	assert.EqualValues(t, 345_000, r.Total.Published)
	assert.Positive(t, r.Total.Subscribers["slow_c"].DurableAdmitted, "the policies came into force")
	if *safety {
		return
	}
	overload := stats(t, r, "overload", "slow_c")
	assert.InEpsilon(t, 920, float64(overload.Completed)/30, 0.02, "completions a second")
	assert.InEpsilon(t, 122_400, overload.QueueEnd, 0.02, "backlog")
}

// Three runs of the reference profile, shortened to 35 seconds each.
func TestRealRunsWithOneSeedAreReproducible(t *testing.T) {
	s := labtest.Profile(t, "sustained-60s",
		"warmup.duration=1s", "baseline.duration=3s", "burst.duration=1s", "drain.duration=4s",
		"overload.duration=4s", "controlled.duration=14s", "recovery.duration=8s", "slo.settle=10s", "slo.recovery.within=5s")
	labtest.NeedTime(t, 3*s.Length())

	spread, err := study.Repeat(t.Context(), lab.Run, s, 3)

	require.NoError(t, err)
	require.NoError(t, spread.WriteText(t.Output()))
	assert.Equal(t, report.Pass, spread.Verdict)
}

func TestABlockedTelemetryHandlerDoesNotPerturbARealRun(t *testing.T) {
	s := labtest.Profile(t, "burst")
	hub, release := telemetry.NewHub(), make(chan struct{})
	defer close(release)
	require.NoError(t, watch.WindowClosed.Attach(hub, "blocked", func(context.Context, watch.Window, watch.Source) { <-release }))
	began := time.Now()

	r := labtest.Run(t, s, lab.WithTelemetry(hub, 4))

	assert.Less(t, time.Since(began), s.Length()+2*time.Second)
	assert.Positive(t, r.Telemetry.Rejected)
	want, got := stats(t, simulate(t, s), "burst", "slow"), stats(t, r, "burst", "slow")
	assert.InEpsilon(t, want.QueueEnd, got.QueueEnd, 0.02)
	assert.InEpsilon(t, float64(want.AgeEnd.P99), float64(got.AgeEnd.P99), 0.1)
}

func TestTheOverheadOfObservingIsWithinItsLimits(t *testing.T) {
	costs, err := study.Overhead(t.Context(), 100)

	require.NoError(t, err)
	require.NoError(t, costs.WriteText(t.Output()))
	assert.Equal(t, report.Pass, costs.Verdict)
}

func TestAtScaleTenTimesAsMuchTakesAtMostTwelveTimesAsLong(t *testing.T) {
	// The small one runs ten times over, so that both sides are as exposed to noise.
	meanOf := func(runs int, s lab.Scenario) float64 {
		runtime.GC()
		began := time.Now()
		for range runs {
			labtest.Simulate(t, s)
		}
		return time.Since(began).Seconds() / float64(runs)
	}
	for _, dimension := range scaleDimensions {
		var ratios []float64
		small, large := dimension.scenario(t, 1), dimension.scenario(t, 10)
		for range 5 {
			ratios = append(ratios, meanOf(1, large)/meanOf(10, small))
			base := meanOf(10, small) // they take turns to go first
			ratios = append(ratios, meanOf(1, large)/base)
		}
		slices.Sort(ratios)
		median := ratios[len(ratios)/2]
		t.Logf("ten times the %s takes %.1f times as long", dimension.name, median)
		assert.LessOrEqual(t, median, 12.0, dimension.name)
	}
}

func TestAtScaleAStableSimulatedHourPeaksUnderAHundredMegabytes(t *testing.T) {
	s := threeSubscribers(t, "load.duration=1h", "load.rate=5000", "healthy.service=100us")
	debug.FreeOSMemory()
	var peak uint64
	hub := telemetry.NewHub()
	require.NoError(t, watch.WindowClosed.Attach(hub, "peak", func(context.Context, watch.Window, watch.Source) {
		peak = max(peak, memoryFromTheSystem())
	}))

	r := labtest.Simulate(t, s, lab.WithTelemetry(hub, 0))

	require.Positive(t, peak)
	peak = max(peak, memoryFromTheSystem())
	requireAllCompleted(t, r, 18_000_000)
	t.Logf("the process peaked at %.1f MB", float64(peak)/1e6)
	assert.Less(t, peak, uint64(100e6))
}

// memoryFromTheSystem counts garbage, stacks and the runtime's own tables too.
func memoryFromTheSystem() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

func TestAtScaleAThousandSubscribersRunOnBothClocks(t *testing.T) {
	s := threeSubscribers(t, "healthy.count=1000", "healthy.service=500us", "load.duration=10s", "load.rate=200")

	for _, r := range []*lab.Report{labtest.Simulate(t, s), labtest.Run(t, s)} {
		require.Len(t, r.Total.Subscribers, 1000)
		requireAllCompleted(t, r, 2000)
		isolation, judged := r.Check("healthy_isolation")
		require.True(t, judged)
		t.Log(r.Clock, isolation)
	}
}

func TestAtScaleTenThousandSimulatedCopiesFitInFourHundredMegabytes(t *testing.T) {
	s := threeSubscribers(t, "report=brief", "healthy.count=10000", "load.rate=100")
	debug.FreeOSMemory()

	r := simulate(t, s)

	used := memoryFromTheSystem()
	requireAllCompleted(t, r, 100)
	t.Logf("the process took %.0f MB", float64(used)/1e6)
	assert.Less(t, used, uint64(400e6))
}

func TestAtScaleApplyingPoliciesToAMillionEventsLeavesOthersHealthy(t *testing.T) {
	s := labtest.Profile(t, "sustained-60s", "healthy_b.service=0s")
	s.SLO = scenario.SLO{HealthyAgeP99: 100 * time.Millisecond}
	s.Drain = new(2 * time.Minute)
	s.Phases = []scenario.Phase{
		{Name: "fill", Duration: 10 * time.Second, Rate: 101_000, Control: new(false)},
		// It is short, so that a pause of a tenth of a second would be its p99.
		{Name: "apply", Duration: 2 * time.Second, Rate: 5000, Set: map[string]string{"slow_c.service": "50us"}},
	}

	r := labtest.Run(t, s)

	require.GreaterOrEqual(t, stats(t, r, "fill", "slow_c").QueueEnd, int64(1_000_000))
	assert.Greater(t, stats(t, r, "apply", "slow_c").Replaced, int64(750_000))
	for _, healthy := range []string{"healthy_a", "healthy_b"} {
		age := stats(t, r, "apply", healthy).AgeEnd
		t.Logf("%s meanwhile: age p99 %v, max %v", healthy, age.P99.Duration(), age.Max.Duration())
		assert.Less(t, age.P99.Duration(), s.SLO.HealthyAgeP99)
	}
}
