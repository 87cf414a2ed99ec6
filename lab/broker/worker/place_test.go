package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/broker/natsbus"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/watch"
)

// staffed starts a server with workers that have these names.
func staffed(t *testing.T, server brokertest.Config, names ...string) (url string) {
	url = brokertest.NATS(t, server)
	for _, name := range names {
		join(t, Config{URL: url, Name: name})
	}
	return url
}

func jetStream(t *testing.T) brokertest.Config {
	return brokertest.Config{Lines: []string{fmt.Sprintf("jetstream {store_dir: %q}", t.TempDir())}}
}

func TestWorkersGiveTheBooksAndTrafficOfASingleProcess(t *testing.T) {
	t.Parallel()
	url := staffed(t, brokertest.Config{}, "east", "west")
	s := parse(t, short+"\nseed: 0\ntenants: [{name: big, share: 9}, {name: small, share: 1}]")
	alone := pass(t, s, lab.WithBusOpener(natsbus.Opener(url)))
	spread := pass(t, s, Place(Placement{Workers: 2, Bus: url}))

	assert.Equal(t, alone.Conservation, spread.Conservation)
	assert.Equal(t, alone.Wire.SentBytes, spread.Wire.SentBytes)
	assert.Equal(t, alone.Wire.ReceivedBytes, spread.Wire.ReceivedBytes)
	assert.Equal(t, 3*spread.Wire.SentBytes, spread.Wire.ReceivedBytes)
	assert.EqualValues(t, 200, spread.Total.Subscribers["b-2"].AgeEnd.Count)
	require.Len(t, spread.Workers, 2)
	assert.Equal(t, []string{"a", "b-2"}, spread.Workers[0].Subscribers)
	assert.Equal(t, []string{"b-1"}, spread.Workers[1].Subscribers)
	assert.Equal(t, "bbolt in a temporary folder, synced before acceptance (on east, west)", spread.Environment.Store)
}

func TestRunsThatCompeteForWorkersTakeTurns(t *testing.T) {
	t.Parallel()
	url := staffed(t, brokertest.Config{}, "east", "west")
	var runs sync.WaitGroup
	for range 3 {
		runs.Go(func() {
			r, err := lab.Run(t.Context(), parse(t, short), Place(Placement{Workers: 2, Bus: url}))
			if assert.NoError(t, err) {
				assert.Empty(t, unmet(r), printed(t, r))
			}
		})
	}
	runs.Wait()
}

func TestARunSaysHowManyCameAndLeavesABusyWorkerAlone(t *testing.T) {
	t.Parallel()
	url := staffed(t, brokertest.Config{}, "east", "west")
	ctx, interrupt := context.WithCancel(t.Context())
	r := run(ctx, t, parse(t, endless), Place(Placement{Workers: 1, Bus: url}), underWay(func() {
		defer interrupt()
		// On a busy machine the workers may be too late for so short a wait.
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			_, err := lab.Run(ctx, parse(t, short), Place(Placement{Workers: 2, Bus: url, Wait: 200 * time.Millisecond}))
			assert.ErrorContains(c, err, "1 of 2 came in 200ms, not counting 1 busy with another run")
		}, eventually, time.Millisecond)
	}))
	assert.Equal(t, report.Interrupted, r.Ending.Reason)
	assert.False(t, r.Workers[0].Died)
	assert.Positive(t, r.Total.Subscribers["a"].Completed)
}

func TestARunTakesNoMoreWorkersThanItHasSubscribers(t *testing.T) {
	t.Parallel()
	r := pass(t, parse(t, short), Place(Placement{Workers: 9, Bus: staffed(t, brokertest.Config{}, "x", "y", "z")}))
	assert.Len(t, r.Workers, 3)
	assert.Contains(t, r.Notes, "there are subscribers for only 3 of the 9 workers")
}

func TestAWorkersEventsReachTheRunsTelemetry(t *testing.T) {
	t.Parallel()
	var (
		hub     = telemetry.NewHub()
		windows []report.Sample
		alerts  []report.Alert
		modes   []report.Transition
	)
	require.NoError(t, watch.WindowClosed.Attach(hub, "w", func(_ context.Context, w watch.Window, _ watch.Source) { windows = append(windows, w.Sample) }))
	require.NoError(t, watch.AlertRaised.Attach(hub, "a", func(_ context.Context, a report.Alert, _ watch.Source) { alerts = append(alerts, a) }))
	require.NoError(t, watch.ModeChanged.Attach(hub, "m", func(_ context.Context, m report.Transition, _ watch.Source) { modes = append(modes, m) }))
	r := run(t.Context(), t, parse(t, `
window: 100ms
drain: 0s
classes: [{name: state}]
subscribers:
  - {name: slow, role: slow, service: 100ms, policy: {state: {use: coalesce}}, controller: {enter: {age_p99: 10ms, windows: 1}}}
phases: [{name: load, duration: 1s, rate: 500}]`),
		Place(Placement{Workers: 1, Bus: staffed(t, brokertest.Config{}, "east")}), lab.WithTelemetry(hub, 1000))

	require.GreaterOrEqual(t, len(windows), 10)
	for i, w := range r.Windows[:10] {
		assert.Equal(t, w.Subscribers["slow"].Arrived, windows[i].Arrived)
	}
	assert.Equal(t, r.Alerts, alerts)
	assert.Equal(t, r.Transitions, modes)
	assert.NotEmpty(t, modes)
}

func TestEventsAreKeptUntilTheRunHasHadThem(t *testing.T) {
	var o outbox
	for i := range eventsPerPoll + 1 {
		o.AlertRaised(report.Alert{At: report.Millis(i)})
	}
	assert.Len(t, o.after(0), eventsPerPoll)
	assert.Len(t, o.after(0), eventsPerPoll, "the first answer was lost")

	var observer outbox
	replay(o.after(eventsPerPoll), nil, &observer)
	assert.Equal(t, []event{{Alert: &report.Alert{At: eventsPerPoll}}}, observer.events)
	assert.Empty(t, o.after(eventsPerPoll+1))
}

func TestATraceTravelsAsRowsAndMayPassThePayloadLimit(t *testing.T) {
	t.Parallel()
	rows := []string{"time_ms,key"}
	for i := range 300 {
		rows = append(rows, fmt.Sprintf("%d,device-%d", i/2, i))
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "arrivals.csv"), []byte(strings.Join(rows, "\n")), 0o600))
	s, err := scenario.Parse(filepath.Join(dir, "s.yaml"), []byte(`
report: brief
window: 10ms
subscribers: [{name: a}]
phases: [{name: replay, duration: 200ms, trace: arrivals.csv}]`))
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(dir))

	// The scenario and the results are each several times this limit.
	url := staffed(t, brokertest.Config{Lines: []string{"max_payload: 2048"}}, "east")
	r := pass(t, s, Place(Placement{Workers: 1, Bus: url}))
	assert.EqualValues(t, 300, r.Total.Subscribers["a"].Completed)
	assert.Equal(t, "arrivals.csv", r.Scenario.Phases[0].Trace)
}

func TestRatesBodiesAndServiceTimesTravelWithoutTheirFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rates.csv"), []byte("time_s,east,west\n0,1,10\n1,2,20\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bodies.txt"), []byte("one\ntwo\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "times.csv"), []byte("read_ms,write_ms\n1,10\n2,20\n3,30\n"), 0o600))
	s, err := scenario.Parse(filepath.Join(dir, "s.yaml"), []byte(`
classes: [{name: hint, body: bodies.txt}]
subscribers: [{name: a, service_file: times.csv, service_column: write_ms}]
phases: [{name: replay, rates: rates.csv, column: west, rates_are: counts, scale: 3}]`))
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(dir))
	s, err = s.Resolve()
	require.NoError(t, err)

	sent, err := json.Marshal(pack(s))
	require.NoError(t, err)
	var received order
	require.NoError(t, json.Unmarshal(sent, &received))
	got, err := received.unpack()
	require.NoError(t, err)
	assert.Equal(t, []string{"one", "two"}, got.Classes[0].Lines())
	assert.Equal(t, []scenario.Step{{Rate: 10}, {At: time.Second, Rate: 20}, {At: 2 * time.Second}}, got.Phases[0].Series)
	assert.Equal(t, 3.0, got.Phases[0].Scale)
	assert.Equal(t, s.Subscribers[0].MeasuredService(), got.Subscribers[0].MeasuredService())
	assert.Equal(t, "times.csv", s.Subscribers[0].ServiceFile, "the run's own scenario still names it")
}

func TestAWorkerKeepsCommandsInTheFolderThatItWasGiven(t *testing.T) {
	t.Parallel()
	url, dir := brokertest.NATS(t, brokertest.Config{}), t.TempDir()
	join(t, Config{URL: url, Name: "east", StoreDir: dir})
	r := pass(t, parse(t, short), Place(Placement{Workers: 1, Bus: url}))
	assert.Contains(t, r.Environment.Store, "bbolt in "+dir)
	assert.FileExists(t, filepath.Join(dir, "commands.db"))
}

func TestWorkersUseJetStreamAndRemoveTheirEmptyStreams(t *testing.T) {
	t.Parallel()
	bus, other := brokertest.NATS(t, jetStream(t)), brokertest.NATS(t, jetStream(t))
	join(t, Config{URL: bus, Name: "east", StoreURL: other})
	for _, store := range []string{bus, other} {
		r := pass(t, parse(t, short), Place(Placement{Workers: 1, Bus: bus, JetStream: store}))
		assert.Contains(t, r.Environment.Store, "JetStream at "+store)
		assert.Positive(t, r.Total.Subscribers["b-1"].DurableAdmitted)

		js, err := natsjs.New(connect(t, store).Conn.Conn)
		require.NoError(t, err)
		account, err := js.AccountInfo(t.Context())
		require.NoError(t, err)
		assert.Zero(t, account.Streams)
	}
}

func TestAPlacementThatCannotWorkIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	url := staffed(t, brokertest.Config{}, "east")
	one := Place(Placement{Workers: 1, Bus: url})
	place := func(p Placement) []lab.Option { return []lab.Option{Place(p)} }
	for says, options := range map[string][]lab.Option{
		"from 1 to 256 workers, not 0":                  place(Placement{Bus: url}),
		"cannot reach an embedded":                      place(Placement{Workers: 1}),
		"workers need a NATS server":                    place(Placement{Workers: 1, Bus: "redis://127.0.0.1"}),
		"start the worker with --store URL":             place(Placement{Workers: 1, Bus: url, JetStream: brokertest.NATS(t, brokertest.Config{})}),
		"does not run JetStream":                        place(Placement{Workers: 1, Bus: url, JetStream: url}),
		`starting worker "local-1"`:                     place(Placement{Workers: 1, Command: []string{filepath.Join(t.TempDir(), "absent")}}),
		`worker "local-1" ended early`:                  place(Placement{Workers: 1, Command: []string{os.Args[0], "-test.list=^$"}}),
		"give each worker its own folder":               {one, lab.WithStoreDir(t.TempDir())},
		"a handler or a program runs from this process": {one, lab.WithHandler("a", nil)},
		"the run's bus is not the NATS":                 {lab.WithBusOpener(natsbus.Embedded()), one},
	} {
		_, err := lab.Run(t.Context(), parse(t, short), options...)
		assert.ErrorContains(t, err, says)
	}
	_, err := lab.Run(t.Context(), parse(t, strings.Replace(short, "always: true", "admit: publisher", 1)), one)
	assert.ErrorContains(t, err, `"b" has admit: publisher for "command"`)

	pass(t, parse(t, short), one) // the worker is none the worse
}

func TestAWorkerThatLeavesMidRunIsDeadToTheRun(t *testing.T) {
	t.Parallel()
	url := brokertest.NATS(t, brokertest.Config{})
	leave := join(t, Config{URL: url, Name: "east"})
	r := run(t.Context(), t, parse(t, endless), Place(Placement{Workers: 1, Bus: url}), underWay(leave))
	assert.Equal(t, report.Fail, r.Verdict)
	assert.Contains(t, printed(t, r), "east died while hosting a")
}
