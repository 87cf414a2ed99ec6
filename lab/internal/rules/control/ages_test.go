package control

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCountedAgesFallOnTheSameSideOfEachThresholdAsTheTrueP99(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const enter, leave = 6, 3
		c := New(Config{Enter: Thresholds{AgeP99: enter}, Leave: Thresholds{AgeP99: leave}})
		samples := slices.Concat(
			make([]int, rapid.IntRange(1, 500).Draw(t, "prompt")),
			rapid.SliceOfN(rapid.IntRange(0, 9), 0, 8).Draw(t, "others"))
		var ages Ages
		for _, age := range samples {
			ages.Record(c, time.Duration(age))
		}
		slices.Sort(samples)
		p99 := samples[(99*len(samples)+99)/100-1]
		require.Equal(t, p99 > enter, ages.P99(c) > enter)
		require.Equal(t, p99 < leave, ages.P99(c) < leave)
	})
}
