package meter

import (
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestPercentilesHaveThreeDigitsAndTheMeanAndMaximumAreExact(t *testing.T) {
	times := NewTimes(time.Minute, Fine)
	for i := range 1000 {
		times.Record(time.Duration(i+1)*time.Millisecond + 7)
	}
	dist := times.Dist()

	assert.InEpsilon(t, 500, float64(dist.P50), 0.001)
	assert.InEpsilon(t, 990, float64(dist.P99), 0.001)
	assert.EqualValues(t, 500.500007, dist.Mean)
	assert.EqualValues(t, 1000.000007, dist.Max)
}

func TestRecordingRunsAsOneChangesNoPercentile(t *testing.T) {
	for _, digits := range []Precision{Coarse, Fine} {
		counts, plain := NewCounts(1<<30, digits), hdr.New(1, 1<<30, int(digits))
		for i := range int64(100_000) {
			counts.Record(i * i / 1000)
			require.NoError(t, plain.RecordValue(i*i/1000))
		}
		counts.endRun()
		counts.fold()

		assert.True(t, plain.Equals(counts.histogram))
	}
}

func TestAValueOutOfRangeIsStillCounted(t *testing.T) {
	times := NewTimes(time.Second, Fine)
	times.Record(-time.Millisecond)
	times.Record(time.Hour)

	assert.EqualValues(t, 2, times.Len())
	assert.GreaterOrEqual(t, times.Percentile(99), time.Second)
	assert.Equal(t, time.Hour, times.Max())
}

func TestMovingAPhaseToTheTotalLosesNothing(t *testing.T) {
	phase, total, whole := NewTimes(time.Minute, Fine), NewTimes(time.Minute, Fine), NewTimes(time.Minute, Fine)
	for i := range 3000 {
		phase.Record(time.Duration(i*i) * time.Microsecond)
		whole.Record(time.Duration(i*i) * time.Microsecond)
		if i%1000 == 999 {
			phase.MoveTo(&total)
		}
	}

	assert.Equal(t, whole.Dist(), total.Dist())
	assert.Zero(t, phase.Dist())
}

func TestALevelWeighsEachValueByItsTime(t *testing.T) {
	var level Level
	level.Set(10, 3)
	level.Set(20, 5)

	assert.EqualValues(t, 3*10+5*4, level.Cut(24))
	assert.EqualValues(t, 5*6, level.Cut(30))
}

func TestAFewValuesNeedNoHistogramAndGiveTheSamePercentiles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		digits := rapid.SampledFrom([]Precision{Rough, Coarse, Fine}).Draw(t, "digits")
		counts, plain := NewCounts(1<<30, digits), hdr.New(1, 1<<30, int(digits))
		for _, value := range rapid.SliceOfN(rapid.Int64Range(0, 1<<30), 0, maxRuns).Draw(t, "values") {
			counts.Record(value)
			require.NoError(t, plain.RecordValue(value))
		}
		for _, percent := range []float64{50, 95, 99} {
			assert.Equal(t, plain.ValueAtQuantile(percent), counts.Percentile(percent))
		}
		assert.Nil(t, counts.histogram)
	})
}

func TestP99IsPastALimitExactlyWhenMoreThanOneInAHundredAre(t *testing.T) {
	const limit = 100 * time.Millisecond
	rapid.Check(t, func(t *rapid.T) {
		times, past := NewTimes(time.Minute, Coarse, limit, 2*limit), rapid.IntRange(0, 6).Draw(t, "past")
		for range past {
			times.Record(limit + time.Duration(rapid.IntRange(1, 1e9).Draw(t, "by")))
		}
		for range rapid.IntRange(0, 600).Draw(t, "within") {
			times.Record(limit)
		}
		assert.Equal(t, int64(past)*100 > times.Len(), times.P99() > limit)
	})
}
