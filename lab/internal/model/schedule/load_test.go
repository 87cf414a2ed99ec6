package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// dueBySecond counts the events of a scenario with one phase.
func dueBySecond(t *testing.T, phase string) []int {
	t.Helper()
	s, err := scenario.Parse("f", []byte("{subscribers: [{name: a}], phases: [{name: p, "+phase+"}]}"))
	require.NoError(t, err)
	s, err = s.Resolve()
	require.NoError(t, err)
	plan := NewPlan(s)

	counts, events, last := make([]int, plan.Length/time.Second), 0, time.Duration(0)
	arrivals := plan.arrivals(0, &plan.Phases[0])
	for due, ok := arrivals.next(); ok; due, ok = arrivals.next() {
		require.GreaterOrEqual(t, due, last)
		counts[due/time.Second]++
		events, last = events+1, due
	}
	require.EqualValues(t, plan.Events, events)
	return counts
}

func TestASeriesPublishesEachRateUntilTheNext(t *testing.T) {
	const series = "series: [{at: 1s, rate: 100}, {at: 3s, rate: 0}, {at: 4s, rate: 30}, {at: 5s, rate: 0}]"
	assert.Equal(t, []int{0, 100, 100, 0, 30}, dueBySecond(t, series))
	assert.Equal(t, []int{7, 250, 250, 0, 75}, dueBySecond(t, series+", scale: 2.5, burst: 7"))
	assert.Equal(t, []int{0, 100}, dueBySecond(t, series+", duration: 2s"))
	assert.Equal(t, []int{0, 100, 100, 0, 30, 0}, dueBySecond(t, series+", duration: 6s"))
	assert.Equal(t, []int{5, 5, 5}, dueBySecond(t, "series: [{at: 0, rate: 5}], duration: 3s"))
}

func TestARoundingErrorMovesNoEventAcrossAPause(t *testing.T) {
	// In floating point, 100 × 1.1 is a little over 110.
	assert.Equal(t, []int{110, 0, 11}, dueBySecond(t, "scale: 1.1, series: [{at: 0, rate: 100}, {at: 1s, rate: 0}, {at: 2s, rate: 10}], duration: 3s"))
}

func TestPoissonArrivalsFollowASeries(t *testing.T) {
	counts := dueBySecond(t, "arrivals: poisson, series: [{at: 0, rate: 10000}, {at: 1s, rate: 0}, {at: 2s, rate: 400}, {at: 3s, rate: 0}]")
	assert.InDelta(t, 10000, counts[0], 4*100)
	assert.Zero(t, counts[1])
	assert.InDelta(t, 400, counts[2], 4*20)
}
