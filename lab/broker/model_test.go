//go:build pressure

package broker_test

import (
	"context"
	"errors"
	"fmt"
	"math"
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
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

const jetStream, redisStreams, classic, quorum = "JetStream", "Redis Streams", "RabbitMQ classic", "RabbitMQ quorum"

var queueBrokers = []struct {
	name  string
	start start
	query string
}{
	{jetStream, brokertest.JetStream, ""},
	{redisStreams, brokertest.RedisStreams, ""},
	{classic, brokertest.RabbitMQ, ""},
	{quorum, brokertest.RabbitMQ, "?queue_type=quorum"},
}

// A queueCase is a file in testdata/queues, and how far a broker's counts may be from sim's.
type queueCase struct {
	file            string
	settings        []string
	repeats, failed float64
	unlike          map[string]difference // by broker
}

// A difference is how one broker is unlike the others, and so unlike sim.
type difference struct {
	note  string // some words of what its report says
	check func(t *testing.T, sim, real figures)
}

var queueCases = []queueCase{
	{file: "steady"},
	{file: "overload"},
	{file: "hoarding"},
	{file: "hoarding", settings: []string{"worker.consume.prefetch=1"}},
	{file: "crash", settings: []string{"worker.consume.ack_wait=1s"}},
	{file: "crash", settings: []string{"worker.consume.ack=before"}},
	{file: "takeover", unlike: map[string]difference{
		jetStream: {"the server's ack_wait of 30s", func(t *testing.T, _, real figures) { assert.EqualValues(t, 1, real.Pending) }},
		redisStreams: {"waits until it comes back", func(t *testing.T, sim, real figures) {
			assert.Equal(t, sim.Outcomes, real.Outcomes)
			assert.Equal(t, report.Fail, real.verdict, "the event is older than the crash was long")
		}},
	}},
	{file: "takeover", settings: []string{"worker.consume.ack_wait=1500ms"}},
	{file: "leave", failed: 2},
	{file: "shutdown"},
	{file: "shutdown-full"},
	{file: "ack-wait", repeats: 4},
	{file: "poison", repeats: math.Inf(1), unlike: map[string]difference{
		quorum: {"one that always fails does not block it", func(t *testing.T, sim, real figures) { assert.Greater(t, real.Completed, sim.Completed+50) }},
		// How many get past turns on a race in the server.
		jetStream: {"may overtake a refused event", func(t *testing.T, sim, real figures) { assert.GreaterOrEqual(t, real.Completed, sim.Completed) }},
	}},
	{file: "poison", settings: []string{"worker.consume.attempts=5"}},
	{file: "dead-letters", unlike: map[string]difference{
		jetStream: {"dead letters, which stay in the stream", func(t *testing.T, _, real figures) {
			assert.EqualValues(t, 20, real.Failed, "they fill the buffer")
			assert.Equal(t, 200-20-real.Completed, real.Rejected)
		}},
	}},
	{file: "dead-letters", settings: []string{"worker.buffer.on_full=drop_oldest"}, repeats: 5, failed: 5},
	{file: "resends", repeats: 25},
	{file: "pool"},
	{file: "slow-link"},
}

// With -v this prints the figures side by side.
func TestSimPredictsWhatEachQueueDoes(t *testing.T) {
	t.Parallel()
	rows, predicted := make([][]string, len(queueCases)), make([]figures, len(queueCases))
	for i, c := range queueCases {
		sim, err := lab.Simulate(t.Context(), c.load(t))
		require.NoError(t, err)
		predicted[i] = figuresOf(t, sim)
		rows[i] = append([]string{c.String(), predicted[i].String()}, make([]string, len(queueBrokers))...)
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
				t.Run(c.String(), func(t *testing.T) {
					real, err := lab.Run(t.Context(), c.load(t), lab.WithBusOpener(opener))
					if errors.Is(err, errors.ErrUnsupported) {
						t.Skip(err)
					}
					require.NoError(t, err)
					got := figuresOf(t, real)
					rows[i][2+column] = got.String()
					assert.Zero(t, got.Unaccounted)
					if d, differs := c.unlike[b.name]; differs {
						assert.Regexp(t, "(?m)^unlike sim.*"+d.note, strings.Join(real.Notes, "\n"))
						d.check(t, predicted[i], got)
					} else {
						c.agree(t, predicted[i], got)
					}
					if t.Failed() {
						t.Logf("sim: %+v\nbroker: %+v\n%v\n%v", predicted[i].Outcomes, got.Outcomes, real.Unmet(), real.Losses)
					}
				})
			}
		})
	}
}

func (c queueCase) agree(t *testing.T, sim, real figures) {
	assert.Equal(t, sim.verdict, real.verdict)
	assert.InDelta(t, sim.perSecond, real.perSecond, 0.1*sim.perSecond, "completions a second")
	assert.InDelta(t, sim.repeats, real.repeats, c.repeats, "repeats")
	assert.InDelta(t, sim.Failed, real.Failed, c.failed, "failed")
	assert.Equal(t, sim.Dropped, real.Dropped, "dropped")
	assert.Equal(t, sim.Rejected, real.Rejected, "rejected")
}

func (c queueCase) String() string {
	return strings.Join(append([]string{c.file}, c.settings...), ", ")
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
	report.Outcomes
	verdict   report.Verdict
	perSecond float64
	repeats   int64 // that were handled
}

func figuresOf(t *testing.T, r *report.Report) figures {
	stats := r.Total.Subscribers["worker"]
	return figures{account(t, r, "worker").Outcomes, r.Verdict, r.Total.Rate(stats.Completed), stats.Deliveries - stats.Started}
}

func (f figures) String() string {
	return fmt.Sprintf("%s, %.3g/s, %d, %d", f.verdict, f.perSecond, f.repeats, f.Failed+f.Dropped+f.Rejected)
}

// The server is left to itself for the minute that a queue outlives its run's length.
func TestRabbitMQIsLeftWithNothingOfARunThatWasKilled(t *testing.T) {
	if testing.Short() {
		t.Skip("this waits for over a minute; TestRabbitMQ checks that each queue has its expiry")
	}
	t.Parallel()
	url := brokertest.RabbitMQ(t, plain)
	proxy := brokertest.NewProxy(t, url)
	for _, queueType := range []string{"classic", "quorum"} {
		g := carryOne(t, join(t, proxy.URL+"?queue_type="+queueType, bus.Setup{Run: queueType, Length: time.Second}), 10)
		publish(t, g.queue, 2, 100, 10)
	}
	proxy.Sever()
	held := func() bool { return rabbitHolds(t, url, "classic") || rabbitHolds(t, url, "quorum") }
	require.True(t, held())
	time.Sleep(75 * time.Second) // without asking, which would count as use
	assert.False(t, held())
}

func TestAQueueThatIsKilledAndRestartedIsDatedAndAccountedFor(t *testing.T) {
	t.Parallel()
	// RabbitMQ needs the processors to be back within the run, so its queues share a node and take turns.
	rabbit, rabbitsTurn := sync.OnceValue(func() string { return brokertest.RabbitMQ(t, plain) }), new(sync.Mutex)
	for _, b := range queueBrokers {
		t.Run(b.name, func(t *testing.T) {
			var url string
			if b.name == classic || b.name == quorum {
				url = rabbit()
				t.Parallel()
				rabbitsTurn.Lock()
				defer rabbitsTurn.Unlock()
			} else {
				url = b.start(t, plain)
				t.Parallel()
			}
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
			assert.Equal(t, books.Unaccounted+books.Dropped+books.Rejected > 0, r.Verdict == report.Fail, "%v", r.Unmet())
			t.Logf("%v; %+v, %d repeats", r.Incidents[at], books.Outcomes, books.Duplicates)
		})
	}
}
