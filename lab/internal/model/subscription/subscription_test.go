package subscription

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/modeltest"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

func TestWhatHappensBeforeWordOfTheEndComesCountsInTheLastWindow(t *testing.T) {
	for _, c := range []struct {
		end, stopped time.Duration
		windows      int
	}{
		{end: 150 * time.Millisecond, stopped: 180 * time.Millisecond, windows: 2},
		{end: 200 * time.Millisecond, stopped: 200 * time.Millisecond, windows: 2},
		{end: 190 * time.Millisecond, stopped: 210 * time.Millisecond, windows: 2},
		{end: 150 * time.Millisecond, stopped: 450 * time.Millisecond, windows: 2},
		{end: 300 * time.Millisecond, stopped: 750 * time.Millisecond, windows: 3},
	} {
		log, load := modeltest.Load(t, `
window: 100ms
classes: [{name: job, kind: command}]
subscribers: [{name: s, service: 10ms}]
phases: [{name: load, duration: 300ms, burst: 100}, {name: rest, duration: 300ms, rate: 0}]`)
		s, err := New(Config{Config: books.Config{Log: log, Line: new(timeline.Timeline), Observer: books.Unobserved{}}})
		require.NoError(t, err)
		for _, m := range load {
			s.Arrive(&m, nil)
		}
		s.line.CatchUp(c.stopped)
		s.line.Stop()
		s.Stop()

		result := s.Close(books.Closing{At: c.end, Publication: ledger.Publication{Published: 100}})

		var inWindows int64
		for _, sample := range result.Samples {
			inWindows += sample.Completed
		}
		completed := int64(c.stopped / (10 * time.Millisecond))
		assert.Len(t, result.Samples, c.windows, c)
		assert.Equal(t, []int64{completed, completed, completed}, []int64{result.Total.Completed, result.Phases[0].Completed, inWindows}, c)
		assert.Equal(t, 100-completed, result.Total.Pending, c)
	}
}
