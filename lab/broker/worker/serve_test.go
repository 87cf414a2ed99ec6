package worker

import (
	"bytes"
	"context"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/internal/driver/launch"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

func connect(t *testing.T, url string) link {
	l, err := dial(url)
	require.NoError(t, err)
	t.Cleanup(l.Close)
	return l
}

// byHand hires a worker for a run whose every further step is the test's to take.
func byHand(t *testing.T, url string) (*remote, order) {
	s, err := parse(t, short).Resolve()
	require.NoError(t, err)
	f := &fleet{link: connect(t, url), Assignment: launch.Assignment{Plan: schedule.NewPlan(s), Run: "byhand", Observer: new(outbox)}}
	require.NoError(t, f.hire(t.Context(), anyone, 1, eventually))
	t.Cleanup(f.dismiss)
	o := pack(s)
	o.Members = []int{0, 1, 2}
	return f.remotes[0], o
}

func try[Q, A any](r *remote, v verb[Q, A], question Q) error {
	_, err := v.ask(context.Background(), r.fleet.link, r.subject, eventually, question)
	return err
}

func TestAWorkerWhoseRunVanishesServesTheNext(t *testing.T) {
	t.Parallel()
	for name, started := range map[string]bool{"before its start": false, "after its start": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := brokertest.NATS(t, brokertest.Config{})
			// The next run can open this store only if the first has let go of it.
			join(t, Config{URL: url, StoreDir: t.TempDir(), lease: 2 * time.Second})
			r, o := byHand(t, url)
			require.NoError(t, try(r, host, o))
			if started {
				require.NoError(t, try(r, start, r.clock.now()))
			}
			r.fleet.link.Close()
			pass(t, parse(t, short), Place(Placement{Workers: 1, Bus: url}))
		})
	}
}

func TestAWorkerRejoinsAServerThatDroppedIt(t *testing.T) {
	t.Parallel()
	url := brokertest.NATS(t, brokertest.Config{})
	proxy := brokertest.NewProxy(t, url)
	join(t, Config{URL: proxy.URL})
	pass(t, parse(t, short), Place(Placement{Workers: 1, Bus: url}))
	proxy.Disconnect()
	pass(t, parse(t, short), Place(Placement{Workers: 1, Bus: url}))
}

func TestAWorkerRefusesAnOrderThatItCannotTrust(t *testing.T) {
	t.Parallel()
	r, good := byHand(t, staffed(t, brokertest.Config{}, "east"))
	for says, spoil := range map[string]func(*order){
		"opens none for a run":       func(o *order) { o.Scenario.Phases[0].Trace, o.Scenario.Phases[0].Rate = "arrivals.csv", 0 },
		"a phase names a file":       func(o *order) { o.Scenario.Phases[0].Rates, o.Scenario.Phases[0].Rate = "rates.csv", 0 },
		"a class names a file":       func(o *order) { o.Scenario.Classes[0].Body = "bodies.txt" },
		"a subscriber names a file":  func(o *order) { o.Scenario.Subscribers[0].ServiceFile = "times.csv" },
		"past the limit":             func(o *order) { o.Scenario.Subscribers[1].Count = 1e6 },
		"do not match the phases":    func(o *order) { o.Traces = nil },
		"number 3 is out of order":   func(o *order) { o.Members = []int{3} },
		"number 1 is out of order":   func(o *order) { o.Members = []int{1, 1} },
		"number -1 is out of order":  func(o *order) { o.Members = []int{-1} },
		`no store of the kind "dir"`: func(o *order) { o.Storage = "dir" },
	} {
		o := good
		o.Scenario = good.Scenario.Clone()
		spoil(&o)
		assert.ErrorContains(t, try(r, host, o), says)
	}
	assert.NoError(t, try(r, host, good))
}

func TestAWorkerRefusesStepsOutOfTurnAndNumbersOutOfRange(t *testing.T) {
	t.Parallel()
	r, o := byHand(t, staffed(t, brokertest.Config{}, "east"))
	assert.ErrorContains(t, try(r, start, r.clock.now()), "out of turn")
	require.NoError(t, try(r, host, o))
	assert.ErrorContains(t, try(r, host, o), "out of turn")
	assert.ErrorContains(t, try(r, start, 0), "far from now")
	require.NoError(t, try(r, start, r.clock.now()))
	assert.ErrorContains(t, try(r, settle, books.Closing{}), "out of turn")
	assert.ErrorContains(t, try(r, stop, math.MaxUint32), "beyond the run's schedule")
	require.NoError(t, try(r, stop, 0))
	for _, closing := range []books.Closing{{Publication: ledger.Publication{Published: 201}}, {At: -1}, {At: math.MaxInt64}} {
		assert.ErrorContains(t, try(r, settle, closing), "beyond the run's schedule")
	}
	assert.NoError(t, try(r, settle, books.Closing{}))
}

func TestJunkOnEverySubjectOfARunChangesNothing(t *testing.T) {
	t.Parallel()
	url := staffed(t, brokertest.Config{}, "east", "west")
	noise, err := nats.Connect(url, nats.NoEcho())
	require.NoError(t, err)
	defer noise.Close()
	_, err = noise.Subscribe(root+".>", func(m *nats.Msg) {
		if m.Reply == "" {
			return
		}
		for _, junk := range []string{"", "hello", "{}", magic, magic + "x{}", "PLW2.{}"} {
			_ = noise.PublishRequest(m.Subject, root+".inbox.junk", []byte(junk))
			_ = noise.Publish(m.Reply, []byte(junk))
		}
		for _, k := range []kind{more, next, last, refusal} {
			_ = noise.PublishRequest(m.Subject, root+".inbox.junk", frame(k, []byte("\xff[")))
		}
	})
	require.NoError(t, err)
	require.NoError(t, noise.Flush())

	pass(t, parse(t, short), Place(Placement{Workers: 2, Bus: url}))
	assert.Positive(t, noise.Stats().OutMsgs)
}

func TestResultsOfTheWrongShapeAreNotBelieved(t *testing.T) {
	s, err := parse(t, short).Resolve()
	require.NoError(t, err)
	for _, bad := range []*settlement{
		nil, {}, {Results: map[int]books.Result{1: {}}},
		{Results: map[int]books.Result{0: {Phases: make([]report.Stats, 1), Accounts: make([]report.Account, 3)}}},
	} {
		assert.Error(t, bad.check(schedule.NewPlan(s), []int{0}))
	}
}

func TestAWorkerShowsNoPasswordInItsLogOrItsErrors(t *testing.T) {
	t.Parallel()
	const password = "opensesame"
	url := brokertest.NATS(t, brokertest.Config{User: "lab", Password: password})
	var log bytes.Buffer
	leave := join(t, Config{URL: url, Log: slog.New(slog.NewTextHandler(&log, nil))})
	pass(t, parse(t, short), Place(Placement{Workers: 1, Bus: url}))
	leave()
	require.Contains(t, log.String(), "hired")
	assert.NotContains(t, log.String(), password)

	for bad, says := range map[string]string{
		strings.Replace(url, "lab:", "other:", 1):        "cannot connect to NATS at nats://127.0.0.1",
		strings.Replace(url, password, password+"/%", 1): "percent-encoded",
		strings.Replace(url, "nats:", "redis:", 1):       "need a NATS server",
	} {
		_, runErr := lab.Run(t.Context(), parse(t, short), Place(Placement{Workers: 1, Bus: bad}))
		for _, err := range []error{Serve(t.Context(), Config{URL: bad}), runErr} {
			require.ErrorContains(t, err, says)
			assert.NotContains(t, err.Error(), password)
		}
	}
}
