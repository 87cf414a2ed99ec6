package meter

import (
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
		counts.flush()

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
