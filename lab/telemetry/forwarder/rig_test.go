package forwarder_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A gate holds up the handler of the event that carries it, until it is closed.
// The nil gate is open.
type gate chan struct{}

func (g gate) pass() {
	if g != nil {
		<-g
	}
}

var job = telemetry.NewEvent[int, gate]("test.job.done")

// journal is a list that handlers append to and a test reads.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) add(entry T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

// atRest returns the entries once everything in the bubble has come to rest.
func (j *journal[T]) atRest() []T {
	synctest.Wait()
	return j.read()
}

func (j *journal[T]) read() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

// rig is a forwarder in a synctest bubble, with a journal of what it did.
type rig struct {
	*forwarder.Forwarder
	t       *testing.T
	hub     *telemetry.Hub
	began   journal[int] // the jobs whose handler was called
	reports journal[forwarder.Drops]
}

// withRig runs a test beside a forwarder that is not yet served. The bubble fails
// the test if a goroutine outlives it.
func withRig(t *testing.T, capacity int, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, hub: telemetry.NewHub()}
		r.Forwarder = forwarder.New(r.hub, "jobs", forwarder.WithCapacity(capacity))
		require.NoError(t, job.Attach(r.hub, "jobs", func(_ context.Context, n int, g gate) {
			r.began.add(n)
			g.pass()
		}))
		require.NoError(t, forwarder.Dropped.Attach(r.hub, "reports", func(_ context.Context, drops forwarder.Drops, from forwarder.Source) {
			if from.Forwarder == "jobs" {
				r.reports.add(drops)
			}
		}))
		test(t, r)
	})
}

// serve starts an incarnation in the bubble. stop ends it and returns Serve's error.
func serve(ctx context.Context, f *forwarder.Forwarder) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- f.Serve(ctx) }()
	synctest.Wait()
	return func() error { cancel(); return <-ended }
}

func (r *rig) serve() (stop func() error) { return serve(r.t.Context(), r.Forwarder) }

func (r *rig) send(n int) error { return forwarder.Send(r.Forwarder, job, n, nil) }

// block sends a job whose handler does not return until release, or the test's end.
func (r *rig) block(n int) (release func()) {
	g := make(gate)
	release = sync.OnceFunc(func() { close(g); synctest.Wait() })
	r.t.Cleanup(release)
	require.NoError(r.t, forwarder.Send(r.Forwarder, job, n, g))
	synctest.Wait()
	return release
}

// fill sends until the first refusal, and returns how many were accepted.
func (r *rig) fill() (accepted int) {
	for r.send(accepted) == nil {
		accepted++
	}
	return accepted
}

// serveLive serves f outside a bubble, until the test or benchmark ends.
func serveLive(tb testing.TB, f *forwarder.Forwarder) {
	var served sync.WaitGroup
	served.Go(func() { _ = f.Serve(tb.Context()) })
	tb.Cleanup(served.Wait)
	require.NoError(tb, f.WaitServed(tb.Context()))
}
