package lab_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestHysteresisFlapsUnderSteadyOverloadOnAHundredKeys(t *testing.T) {
	r := simulate(t, labtest.Profile(t, "adaptive", "slow.controller.kind=hysteresis"))

	stability, _ := r.Check("stability")
	assert.Equal(t, report.Fail, stability.Verdict)
	assert.Greater(t, len(r.Transitions), 10)
}

func TestAdaptiveSwitchesOnceUnderTheSameLoad(t *testing.T) {
	r := labtest.Simulate(t, labtest.Profile(t, "adaptive"))

	require.Len(t, r.Transitions, 2)
	assert.Equal(t, report.Controlled, r.Transitions[0].Mode)
	assert.Greater(t, r.Transitions[1].At, r.Phases[2].Start, "it leaves only when the overload is over")
}

func TestAdaptiveFollowsAnyOscillationWithoutFlapping(t *testing.T) {
	const capacity, entersAt, periods = 100, 1000, 4
	base := labtest.Profile(t, "adaptive", "slow.service=10ms", "baseline.rate=50", "recovery.rate=20",
		fmt.Sprint("slow.controller.enter.queue=", entersAt), "slow.controller.leave.queue=100", "slo.settle=1s")

	rapid.Check(t, func(t *rapid.T) {
		period := time.Duration(rapid.IntRange(2000, 60_000).Draw(t, "period in ms")) * time.Millisecond
		high := float64(rapid.IntRange(1.1*capacity, 5*capacity).Draw(t, "high rate"))
		s := base.Clone()
		s.Classes[0].Keys = rapid.IntRange(1, 200).Draw(t, "keys")
		s.Phases[1].Rate, s.Phases[1].Duration = high, periods*period
		s.Phases[1].Oscillate = &scenario.Oscillation{Period: period, Low: float64(rapid.IntRange(0, 0.9*capacity).Draw(t, "low rate"))}

		r, err := lab.Simulate(t.Context(), s)
		require.NoError(t, err)

		switches := map[time.Duration]int{}
		for _, change := range r.Transitions {
			// A switch belongs to the period in which the window that decided it began.
			if change.At <= r.Phases[1].End {
				switches[((change.At-r.Phases[1].Start).Duration()-r.Scenario.Window)/period]++
			}
		}
		for index, n := range switches {
			assert.LessOrEqual(t, n, 2, "switches in period %d: %v", index, r.Transitions)
		}
		assert.LessOrEqual(t, float64(r.Total.Subscribers["slow"].QueueMax), entersAt+high, "one window past the threshold at most")
		assert.Equal(t, report.Normal, r.Windows[len(r.Windows)-1].Subscribers["slow"].Mode)
	})
}

func TestBudgetsProtectTenantsFromOneThatSendsTenTimesItsShare(t *testing.T) {
	s := labtest.Profile(t, "tenants")
	onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
		tenants := r.Total.Subscribers["shared"].Tenants

		assertFails(t, r)
		for _, quiet := range []string{"acme", "globex"} {
			assert.Equal(t, report.Outcomes{Completed: tenants[quiet].Published}, tenants[quiet].Outcomes, quiet)
		}
		assert.Greater(t, tenants["noisy"].Completed, int64(1.5*300*20), "it borrows what the others leave")
	})

	s.Subscribers[0].Budgets = nil
	t.Run("and without them all suffer", func(t *testing.T) {
		r := simulate(t, s)

		assert.Equal(t, report.Fail, r.Verdict)
		assert.Greater(t, r.Total.Subscribers["shared"].Tenants["acme"].AgeEnd.P99, report.Millis(10_000))
	})
}

func TestAdaptiveLeavesAlthoughHalfEmptyBatchesUnderstateTheCapacity(t *testing.T) {
	r := simulate(t, labtest.Profile(t, "adaptive", "slow.service=50ms", "slow.batch.size=50", "recovery.rate=600", "recovery.arrivals=poisson"))

	require.Len(t, r.Transitions, 2)
	assert.Less(t, r.Transitions[1].At-r.Phases[2].Start, report.Millis(7000))
}

func TestOneAlertStandsUntilTheSubscriberHasCaughtUp(t *testing.T) {
	var at []report.Millis
	for _, alert := range simulate(t, labtest.Profile(t, "sustained-60s")).Alerts {
		at = append(at, alert.At)
	}
	assert.Equal(t, []report.Millis{33_000, 58_000}, at, "three windows into the burst, and into the overload")
}
