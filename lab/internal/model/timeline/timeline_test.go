package timeline

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestTimersRingByTimeThenRankThenOrderOfSetting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var line Timeline
		var want, rang []int
		timers := make([]Timer, 20)
		for i := range timers {
			timers[i] = Timer{Rank: Rank(i % 3), Ring: func() { rang = append(rang, i) }}
		}
		for _, step := range rapid.SliceOf(rapid.IntRange(0, 20*6-1)).Draw(t, "steps") {
			i, at := step%20, time.Duration(step/20)
			want = slices.DeleteFunc(want, func(j int) bool { return j == i })
			if at == 0 {
				line.Cancel(&timers[i])
				continue
			}
			line.Set(&timers[i], at)
			want = append(want, i)
		}
		slices.SortStableFunc(want, func(a, b int) int {
			return cmp.Or(cmp.Compare(timers[a].At(), timers[b].At()), cmp.Compare(timers[a].Rank, timers[b].Rank))
		})
		line.Advance(time.Second)
		assert.True(t, slices.Equal(want, rang), "want %v, rang %v", want, rang)
	})
}

func TestALateTimerKeepsItsInstantAndShowsItsLateness(t *testing.T) {
	var line Timeline
	var seen [][2]time.Duration
	look := func() { seen = append(seen, [2]time.Duration{line.At, line.Now}) }
	line.Schedule(1, Timeout, look)
	line.Schedule(7, Timeout, look)
	line.Advance(5)
	line.CatchUp(9)
	assert.Equal(t, [][2]time.Duration{{1, 5}, {7, 7}}, seen)
}
