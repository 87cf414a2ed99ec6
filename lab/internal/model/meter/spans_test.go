package meter_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
)

// With times that are whole steps, the spans that are looked at are all that there are.
func TestTheWorstSpanIsThatOfALookAtEverySpan(t *testing.T) {
	const length, limit, step = 300 * time.Second, 700 * time.Millisecond, time.Second
	rapid.Check(t, func(t *rapid.T) {
		spans, now := meter.NewSpans(0, length, limit), time.Duration(0)
		var ends, ages []time.Duration
		for range rapid.IntRange(1, 150).Draw(t, "events") {
			now += rapid.SampledFrom([]time.Duration{step, step, step, step, step, step, step, 400 * step}).Draw(t, "gap")
			ends, ages = append(ends, now), append(ages, time.Duration(rapid.IntRange(0, 1000).Draw(t, "age"))*time.Millisecond)
			spans.Record(now, ages[len(ages)-1])
		}
		var want time.Duration
		for to := min(length, now); to <= now; to += step {
			first, _ := slices.BinarySearch(ends, to-length+1)
			last, _ := slices.BinarySearch(ends, to+1)
			if within := slices.Sorted(slices.Values(ages[first:last])); len(within) > 0 {
				want = max(want, within[len(within)-1-len(within)/100])
			}
		}
		got := spans.Worst(now).AgeP99.Duration()
		require.InDelta(t, want, got, float64(want)/256)
		require.Equal(t, want > limit, got > limit)
	})
}
