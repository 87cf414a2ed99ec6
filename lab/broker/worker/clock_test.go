package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/report"
)

func TestAgesAreCorrectedForAWorkersWrongClock(t *testing.T) {
	t.Parallel()
	url := brokertest.NATS(t, brokertest.Config{})
	wrongBy := map[string]time.Duration{"ahead": time.Hour, "behind": -time.Hour}
	for name, by := range wrongBy {
		join(t, Config{URL: url, Name: name, clockError: by})
	}
	r := pass(t, parse(t, `
report: brief
subscribers: [{name: a, count: 2, service: 50ms, workers: 100}]
phases: [{name: load, duration: 200ms, rate: 100}]`), Place(Placement{Workers: 2, Bus: url}))

	for _, w := range r.Workers {
		assert.Positive(t, w.ClockUncertainty)
		// The system's time may be slewed between the making of the two clocks.
		assert.InDelta(t, float64(report.ToMillis(wrongBy[w.Name])), float64(w.ClockOffset), float64(w.ClockUncertainty)+1)

		// However busy the machine, an age lies between the service time and the run's length.
		ages := r.Total.Subscribers[w.Subscribers[0]].AgeEnd
		assert.EqualValues(t, 20, ages.Count)
		assert.GreaterOrEqual(t, ages.Mean, 50-w.ClockUncertainty)
		assert.LessOrEqual(t, ages.Max, r.Ending.At)
	}
}

func TestTheTrueOffsetIsWithinTheUncertaintyWhateverTheDelays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		truth, drift := rapid.Int64Range(-1e15, 1e15).Draw(t, "offset"), rapid.Int64Range(-1e7, 1e7).Draw(t, "drift")
		measure := func(ahead int64) offset {
			now, quickest := int64(0), int64(1e18)
			got, err := estimate(func() reading { return reading(now) }, func() (reading, error) {
				there, back := rapid.Int64Range(0, 1e9).Draw(t, "there"), rapid.Int64Range(0, 1e9).Draw(t, "back")
				now, quickest = now+there+back, min(quickest, there+back)
				return reading(now - back + ahead), nil
			})
			require.NoError(t, err)
			require.EqualValues(t, (quickest+1)/2, got.uncertainty)
			return got
		}
		got := measure(truth).covering(measure(truth + drift))
		for _, ahead := range []int64{truth, truth + drift} {
			require.LessOrEqual(t, (got.ahead - time.Duration(ahead)).Abs(), got.uncertainty)
		}
	})
}
