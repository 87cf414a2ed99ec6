package worker

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/watch"
)

// eventually bounds a wait that only a fault makes long.
const eventually = time.Minute

// TestMain lets the test binary be a worker, or a run that has workers.
func TestMain(m *testing.M) {
	var err error
	switch role := os.Args[len(os.Args)-1]; role {
	case "as-worker":
		err = beWorker(os.Args[1])
	case "as-run":
		err = beRun(os.Args[1], os.Args[2])
	default:
		// The race detector would make each child sleep for a second as it exits.
		os.Setenv("GORACE", "atexit_sleep_ms=0")
		// These tests mostly wait, so more can run at once than there are cores.
		flag.Set("test.parallel", "8")
		goleak.VerifyTestMain(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

// beWorker keeps a file in dir while it serves, named for its process ID and
// holding all that others can see of how it was started.
func beWorker(dir string) error {
	file := filepath.Join(dir, strconv.Itoa(os.Getpid()))
	if err := os.WriteFile(file, fmt.Append(nil, os.Args, os.Environ()), 0o600); err != nil {
		return err
	}
	defer os.Remove(file)
	return ServeParent(context.Background())
}

// beRun prints a line when its workers are at work, and goes on until it is killed.
func beRun(dir, url string) error {
	s, err := scenario.Parse("endless", []byte(endless))
	if err == nil {
		_, err = lab.Run(context.Background(), s, Place(Placement{Workers: 2, Bus: url, Command: workerCommand(dir)}),
			underWay(func() { fmt.Println("under way") }))
	}
	return err
}

func workerCommand(dir string) []string { return []string{os.Args[0], dir, "as-worker"} }

const (
	short = `
report: brief
window: 50ms
subscribers:
  - {name: a}
  - {name: b, count: 2, policy: {command: {use: durable, always: true}}}
phases: [{name: load, duration: 200ms, rate: 1000}]`

	endless = `
window: 50ms
subscribers: [{name: a}, {name: b}]
phases: [{name: load, duration: 10m, rate: 200}]`
)

func parse(t testing.TB, text string) scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("scenario.yaml", []byte(text))
	require.NoError(t, err)
	return s
}

// join serves in this process until the test ends, or leave is called.
func join(t *testing.T, cfg Config) (leave func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, Serve(ctx, cfg)) })
	leave = func() { cancel(); serving.Wait() }
	t.Cleanup(leave)
	return leave
}

// run returns a report that agrees with itself, whatever its verdict.
func run(ctx context.Context, t *testing.T, s scenario.Scenario, options ...lab.Option) *report.Report {
	t.Helper()
	r, err := lab.Run(ctx, s, options...)
	require.NoError(t, err)
	require.NoError(t, r.Verify())
	return r
}

func pass(t *testing.T, s scenario.Scenario, options ...lab.Option) *report.Report {
	t.Helper()
	r := run(t.Context(), t, s, options...)
	require.Equal(t, report.Finished, r.Ending.Reason, printed(t, r))
	require.Empty(t, unmet(r), printed(t, r))
	return r
}

// unmet leaves out keeps_up, which on the real clock asks how fast the machine is.
func unmet(r *report.Report) []report.Check {
	return slices.DeleteFunc(r.Unmet(), func(c report.Check) bool { return c.Name == "keeps_up" })
}

func printed(t *testing.T, r *report.Report) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, r.WriteText(&text))
	return text.String()
}

func saved(t *testing.T, r *report.Report) string {
	t.Helper()
	data, err := json.Marshal(r)
	require.NoError(t, err)
	return string(data)
}

// underWay calls then once, when a worker reports that it has completed an event.
func underWay(then func()) lab.Option {
	hub, once := telemetry.NewHub(), sync.OnceFunc(then)
	_ = watch.WindowClosed.Attach(hub, "under way", func(_ context.Context, w watch.Window, _ watch.Source) {
		if w.Completed > 0 {
			once()
		}
	})
	return lab.WithTelemetry(hub, 0)
}
