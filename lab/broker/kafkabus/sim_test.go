//go:build pressure

package kafkabus_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/broker/kafkabus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

// A logCase is a file in testdata/logs, and the verdict that both must reach.
type logCase struct {
	file     string
	settings []string
	verdict  report.Verdict
	repeats  float64 // how far apart they may be: an event in hand, or a commit's timing, decides some
}

var logCases = []logCase{
	{file: "steady", verdict: report.Pass},
	{file: "overload", verdict: report.Fail},
	{file: "short-crash", verdict: report.Fail, repeats: 10},
	{file: "short-crash", settings: []string{"worker.consume.commit_every=200ms"}, verdict: report.Fail, repeats: 10},
	{file: "long-crash", verdict: report.Pass, repeats: 10},
	{file: "leave", verdict: report.Pass},
	{file: "leave", settings: []string{"worker.consume.rebalance=6s"}, verdict: report.Fail},
	{file: "leave", settings: []string{"worker.consume.rebalance=6s", "worker.consume.eager=true"}, verdict: report.Fail},
	{file: "join", verdict: report.Pass},
	{file: "slow-poll", verdict: report.Fail},
	{file: "poll-limit", verdict: report.Pass, repeats: 10},
	{file: "commits", verdict: report.Fail, repeats: 30},
	{file: "crash-in-poll", verdict: report.Fail, repeats: 30},
	{file: "hot-key", verdict: report.Fail},
	{file: "retention", verdict: report.Fail},
}

const (
	// stagger keeps about five cases running at once, which a small machine can serve on time.
	stagger = 3 * time.Second

	// noPause is the longest wait that is not compared, being mostly the machine's own.
	noPause = 1500 * time.Millisecond
)

// With -v this prints the figures side by side. The cases mostly wait, so they overlap.
func TestSimPredictsWhatKafkaDoes(t *testing.T) {
	opener := kafkabus.Opener(brokertest.Kafka(t, brokertest.Config{}))
	_, err := lab.Run(t.Context(), labtest.Parse(t, `
subscribers: [{name: worker, members: 2, consume: {kind: log}, faults: [{at: 500ms, away: 500ms}]}]
phases: [{name: load, duration: 2s, rate: 2000}]`), lab.WithBusOpener(opener))
	require.NoError(t, err, "a run that lets the new server load and compile its code")

	rows := make([]string, len(logCases))
	var running sync.WaitGroup
	for i, c := range logCases {
		running.Go(func() {
			name := strings.ReplaceAll(strings.Join(append([]string{c.file}, c.settings...), ", "), "worker.consume.", "")
			t.Run(name, func(t *testing.T) {
				time.Sleep(time.Duration(len(logCases)-1-i) * stagger)
				s := labtest.Load(t, filepath.Join("..", "..", "..", "testdata", "logs", c.file+".yaml"), c.settings...)
				s.Report = "brief" // a busy machine would make the publisher's lag inconclusive
				sim, err := lab.Simulate(t.Context(), s)
				require.NoError(t, err)
				kafka, err := lab.Run(t.Context(), s, lab.WithBusOpener(opener))
				require.NoError(t, err)
				rows[i] = fmt.Sprintf("| %s | %s | %s |", name, c.verdict, c.compare(t, sim, kafka))
				if t.Failed() {
					t.Log(incidents(kafka))
				}
			})
		})
	}
	running.Wait()
	t.Log("\n" + strings.Join(rows, "\n"))
}

func (c logCase) compare(t *testing.T, sim, kafka *report.Report) (cells string) {
	assert.Equal(t, c.verdict, sim.Verdict, "on sim: %v", sim.Unmet())
	assert.Equal(t, c.verdict, kafka.Verdict, "on Kafka: %v", kafka.Unmet())

	want, got := figuresOf(sim), figuresOf(kafka)
	assert.InEpsilon(t, want.perSecond, got.perSecond, 0.1, "completions a second")
	// Which partition a member gets is arbitrary, and over a few seconds they differ by a few events.
	assert.InDelta(t, want.meanwhile, got.meanwhile, max(2, want.meanwhile/10), "completions a second, meanwhile")
	if max(want.pause, got.pause) > noPause.Seconds() {
		assert.InEpsilon(t, want.pause, got.pause, 0.2, "the longest wait")
	}
	assert.InDelta(t, want.repeats, got.repeats, c.repeats, "repeats")
	assert.InEpsilon(t, want.completed, got.completed, 0.1, "completions")
	assert.InDelta(t, want.dropped, got.dropped, float64(want.dropped)/5, "drops")
	assert.Zero(t, kafka.Total.Subscribers["worker"].Unaccounted)

	return fmt.Sprintf("%.0f, %.0f | %.0f, %.0f | %.1f, %.1f | %d, %d | %d, %d", want.perSecond, got.perSecond, want.meanwhile, got.meanwhile,
		want.pause, got.pause, want.repeats, got.repeats, want.dropped, got.dropped)
}

type figures struct {
	perSecond, meanwhile        float64 // completions: over the run, and in the phase of that name
	pause                       float64 // the greatest age, in seconds
	completed, repeats, dropped int64
}

func figuresOf(r *report.Report) figures {
	stats := r.Total.Subscribers["worker"]
	f := figures{
		perSecond: r.Total.Rate(stats.Completed), pause: float64(stats.AgeEnd.Max) / 1000,
		completed: stats.Completed, repeats: stats.Deliveries - stats.Started, dropped: stats.Dropped,
	}
	for _, p := range r.Phases {
		if p.Name == "meanwhile" {
			f.meanwhile = p.Rate(p.Subscribers["worker"].Completed)
		}
	}
	return f
}
