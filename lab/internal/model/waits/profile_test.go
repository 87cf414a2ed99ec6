package waits

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// fluid is two workers that begin 50 events a second each.
type fluid struct {
	*Profile
	now   time.Duration
	queue int64
}

func (f *fluid) run(seconds int, arrivals int64, workers Tally) {
	for range seconds {
		begun := min(f.queue+arrivals, int64(50*workers[Capacity]))
		w, before := schedule.Window{Start: f.now, End: f.now + time.Second}, f.queue
		f.now, f.queue = w.End, f.queue+arrivals-begun
		f.Look(f.now, f.queue, func(l *Look) { l.Member(0, &workers, 0) })
		oldest := time.Duration(f.queue) * time.Second / time.Duration(arrivals)
		f.CloseWindow(w, Figures{Queue: f.queue, QueueMax: max(before, f.queue), Arrived: arrivals, Begun: begun, Oldest: oldest})
	}
}

func newFluid() *fluid {
	return &fluid{Profile: New(&schedule.Plan{Scenario: scenario.Scenario{Window: time.Second}})}
}

func TestABacklogStaysWithWhatBuiltItUp(t *testing.T) {
	f := newFluid()
	f.run(10, 90, Tally{Capacity: 2})
	f.run(10, 90, Tally{Stall: 2})
	f.ClosePhase()
	f.run(100, 90, Tally{Capacity: 2})

	assert.Equal(t, []report.Wait{{Kind: report.CauseStall, Share: 1, Longest: 9889, From: 10_000, Until: 20_000}}, f.ClosePhase())
}

func TestGrowthIsLackOfCapacityOnlyAsFarAsAllTheWorkersWouldHaveHadIt(t *testing.T) {
	for arrivals, capacity := range map[int64]float64{80: 0, 200: 2.0 / 3} {
		f := newFluid()
		f.run(20, arrivals, Tally{Capacity: 1, Repeats: 1})
		assert.InDelta(t, capacity, f.stack[Capacity]/f.stack.sum(), 0.001)
		assert.InDelta(t, f.queue, f.stack.sum(), 0.001)
	}
}

func TestWhatKeepsABacklogFromShrinkingTakesItOver(t *testing.T) {
	f := newFluid()
	f.run(10, 150, Tally{Capacity: 2})
	f.run(10, 50, Tally{Capacity: 1, Repeats: 1})
	f.ClosePhase()
	f.run(10, 50, Tally{Capacity: 1, Repeats: 1})

	waits := f.ClosePhase()
	require.Len(t, waits, 1)
	assert.Equal(t, report.CauseRepeats, waits[0].Kind)
}
