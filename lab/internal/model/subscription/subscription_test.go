package subscription

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

type deaf struct{}

func (deaf) PhaseStarted(int)                                    {}
func (deaf) WindowClosed(string, schedule.Window, report.Sample) {}
func (deaf) AlertRaised(report.Alert)                            {}
func (deaf) ModeChanged(report.Transition)                       {}

// open returns a scenario's first subscriber, and the first page of its load.
func open(t *testing.T, text string, cfg Config) (*Subscription, []schedule.Message) {
	s, err := scenario.Parse("test", []byte(text))
	require.NoError(t, err)
	s, err = s.Resolve()
	require.NoError(t, err)
	cfg.Log, cfg.Line, cfg.Observer = schedule.NewLog(schedule.NewPlan(s), 2), new(timeline.Timeline), deaf{}
	sub, err := New(cfg)
	require.NoError(t, err)
	return sub, cfg.Log.Open(0).Messages
}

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
		s, load := open(t, `
window: 100ms
classes: [{name: job, kind: command}]
subscribers: [{name: s, service: 10ms}]
phases: [{name: load, duration: 300ms, burst: 100}, {name: rest, duration: 300ms, rate: 0}]`, Config{})
		for _, m := range load {
			s.Arrive(m, nil)
		}
		s.line.CatchUp(c.stopped)
		s.line.Stop()
		s.Stop()

		result := s.Close(Closing{At: c.end, Publication: ledger.Publication{Published: 100}})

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
