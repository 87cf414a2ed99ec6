//go:build pressure

package broker_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

var queueBrokers = []struct {
	name  string
	start start
	query string
}{
	{"JetStream", brokertest.JetStream, ""},
	{"Redis Streams", brokertest.RedisStreams, ""},
	{"RabbitMQ classic", brokertest.RabbitMQ, ""},
	{"RabbitMQ quorum", brokertest.RabbitMQ, "?queue_type=quorum"},
}

// A queueCase is a file in testdata/queues, and how far a broker's repeats may be from sim's.
type queueCase struct {
	file     string
	settings []string
	repeats  float64
	ownPace  string // a broker that has a default of its own here, so that only the verdicts agree
}

var queueCases = []queueCase{
	{file: "steady"},
	{file: "overload"},
	{file: "hoarding"},
	{file: "hoarding", settings: []string{"worker.consume.prefetch=1"}},
	{file: "crash", ownPace: "JetStream"},
	{file: "crash", settings: []string{"worker.consume.ack_wait=1s"}},
	{file: "crash", settings: []string{"worker.consume.ack=before"}},
	{file: "ack-wait", repeats: 4},
	{file: "poison", settings: []string{"worker.consume.attempts=5"}},
	{file: "resends", repeats: 25},
	{file: "pool"},
	{file: "slow-link"},
}

// With -v this prints the table in docs/queues.md.
func TestSimPredictsWhatEachQueueDoes(t *testing.T) {
	t.Parallel()
	rows := make([][]string, len(queueCases))
	for i, c := range queueCases {
		sim, err := lab.Simulate(t.Context(), c.load(t))
		require.NoError(t, err)
		rows[i] = append([]string{strings.Join(append([]string{c.file}, c.settings...), ", "), figuresOf(sim).String()}, make([]string, len(queueBrokers))...)
	}
	t.Cleanup(func() {
		var table strings.Builder
		for _, row := range rows {
			fmt.Fprintf(&table, "\n| %s |", strings.Join(row, " | "))
		}
		t.Log(&table)
	})
	for column, b := range queueBrokers {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			opener, err := broker.Opener(b.start(t, plain) + b.query)
			require.NoError(t, err)
			for i, c := range queueCases {
				real, err := lab.Run(t.Context(), c.load(t), lab.WithBusOpener(opener))
				if errors.Is(err, errors.ErrUnsupported) {
					continue
				}
				require.NoError(t, err, rows[i][0])
				sim, _ := lab.Simulate(t.Context(), c.load(t))
				want, got := figuresOf(sim), figuresOf(real)
				rows[i][2+column] = got.String()

				assert.Equal(t, want.verdict, got.verdict, "%s: %v", rows[i][0], real.Unmet())
				if b.name != c.ownPace {
					assert.InEpsilon(t, want.perSecond, got.perSecond, 0.1, rows[i][0])
				}
				assert.InDelta(t, want.repeats, got.repeats, c.repeats, rows[i][0])
			}
		})
	}
}

// load leaves the publisher's lag and the healthy subscriber's age unjudged unless they are
// the point, since a busy machine can make either inconclusive.
func (c queueCase) load(t *testing.T) lab.Scenario {
	s := labtest.Load(t, filepath.Join("..", "..", "testdata", "queues", c.file+".yaml"), c.settings...)
	if c.file != "pool" {
		s.Report = "brief"
	}
	return s
}

type figures struct {
	verdict   report.Verdict
	perSecond float64
	repeats   int64 // that were handled
}

func figuresOf(r *report.Report) figures {
	stats := r.Total.Subscribers["worker"]
	perSecond := r.Total.Rate(stats.Completed)
	return figures{r.Verdict, perSecond, stats.Deliveries - stats.Started}
}

func (f figures) String() string {
	return fmt.Sprintf("%s, %.3g/s, %d", f.verdict, f.perSecond, f.repeats)
}

func TestAQueueThatIsKilledAndRestartedIsDatedAndAccountedFor(t *testing.T) {
	t.Parallel()
	for _, b := range queueBrokers {
		t.Run(b.name, func(t *testing.T) {
			url := b.start(t, plain)
			var killing sync.WaitGroup
			defer killing.Wait()
			var once sync.Once
			killer := lab.WithHandler("worker", func(_ context.Context, e lab.Event) error {
				if e.ID == 100 {
					once.Do(func() { killing.Go(func() { brokertest.Kill(t, url); brokertest.Restart(t, url) }) })
				}
				time.Sleep(5 * time.Millisecond)
				return nil
			})
			opener, err := broker.Opener(url + b.query)
			require.NoError(t, err)
			r, err := lab.Run(t.Context(), labtest.Parse(t, `
report: brief
classes: [{name: job, kind: command}]
subscribers: [{name: worker, role: slow, members: 2, consume: {prefetch: 5}}]
phases: [{name: load, duration: 15s, rate: 50}]
slo: {progress: 20s}`), lab.WithBusOpener(opener), killer)
			require.NoError(t, err)
			require.NoError(t, r.Verify())

			at := slices.IndexFunc(r.Incidents, func(i report.Incident) bool { return i.Kind == report.Outage })
			require.NotEqual(t, -1, at, "%v", r.Incidents)
			assert.InDelta(t, 2000, float64(r.Incidents[at].At), 1500)
			assert.Greater(t, r.Incidents[at].Until, r.Incidents[at].At)

			books, named := account(t, r, "worker"), int64(0)
			for _, loss := range r.Losses {
				assert.NotEmpty(t, loss.IDs)
				named += loss.Count
			}
			assert.Equal(t, books.Published-books.Completed, named)
			assert.Equal(t, books.Unaccounted+books.Dropped > 0, r.Verdict == report.Fail, "%v", r.Unmet())
			t.Logf("%v; %+v, %d repeats", r.Incidents[at], books.Outcomes, books.Duplicates)
		})
	}
}
