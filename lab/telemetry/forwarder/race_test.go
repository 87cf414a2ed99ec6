package forwarder_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

// These tests leave the interleaving to the scheduler, and are at their best under -race.

const producers = 8

// step carries a producer's sequence number, and which producer it is.
var step = telemetry.NewEvent[int, int]("test.step")

func TestManyProducersAgainstRestartsKeepTheBooksAndTheirOrder(t *testing.T) {
	type lastSeen struct{} // keys an incarnation's own record of each producer's progress
	before, hub := goleak.IgnoreCurrent(), telemetry.NewHub()
	f := forwarder.New(hub, "steps", forwarder.WithCapacity(16))
	var calls, accepted, rejected, unavailable atomic.Uint64
	require.NoError(t, step.Attach(hub, "order", func(ctx context.Context, n, producer int) {
		calls.Add(1)
		last := ctx.Value(lastSeen{}).(*[producers]int)
		assert.Greater(t, n, last[producer])
		last[producer] = n
	}))
	var reports journal[forwarder.Drops]
	require.NoError(t, forwarder.Dropped.Attach(hub, "reports", func(_ context.Context, d forwarder.Drops, _ forwarder.Source) { reports.add(d) }))

	const restarts = 200
	var sending sync.WaitGroup
	var done atomic.Bool
	answers := map[error]*atomic.Uint64{nil: &accepted, forwarder.ErrCapacityExceeded: &rejected, forwarder.ErrUnavailable: &unavailable}
	for producer := range producers {
		sending.Go(func() {
			for n := 1; !done.Load(); n++ {
				answers[forwarder.Send(f, step, n, producer)].Add(1)
				if n%8 == 0 {
					runtime.Gosched()
				}
			}
		})
	}
	for range restarts {
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), lastSeen{}, new([producers]int)))
		var served sync.WaitGroup
		served.Go(func() { assert.Equal(t, context.Canceled, f.Serve(ctx)) })
		for target := accepted.Load() + 40; accepted.Load() < target; {
			runtime.Gosched()
		}
		cancel()
		served.Wait()
	}
	done.Store(true)
	sending.Wait()
	require.NoError(t, goleak.Find(before), "the last handlers have returned")

	told := sum(append(reports.read(), f.Unreported()))
	assert.Equal(t, forwarder.Drops{Rejected: rejected.Load(), Unavailable: unavailable.Load(), Lost: accepted.Load() - f.Handled()}, told)
	assert.Equal(t, told, f.Totals())
	assert.GreaterOrEqual(t, calls.Load(), f.Handled())
	assert.LessOrEqual(t, calls.Load(), f.Handled()+restarts, "a stop overtakes at most one handler")
}

func TestRacingProducersAreAdmittedToTheLastSlotAndNoFurther(t *testing.T) {
	const capacity = 100
	for range 50 {
		withRig(t, capacity, func(t *testing.T, r *rig) {
			r.serve()
			r.block(0)
			var accepted atomic.Int64
			var sending sync.WaitGroup
			for range producers {
				sending.Go(func() { accepted.Add(int64(r.fill())) })
			}
			sending.Wait()
			assert.EqualValues(t, capacity, 1+accepted.Load())
		})
	}
}

// Each producer keeps one event in flight, so there is always room for its next.
// A lost wake-up would leave them all waiting, which the bubble reports.
func TestAnEventThatFitsIsNeverRefusedOrOverlooked(t *testing.T) {
	withRig(t, producers+1, func(t *testing.T, r *rig) {
		ping := telemetry.NewEvent[int, chan struct{}]("test.ping")
		require.NoError(t, ping.Attach(r.hub, "pong", func(_ context.Context, _ int, pong chan struct{}) { pong <- struct{}{} }))
		r.serve()
		var sending sync.WaitGroup
		for range producers {
			sending.Go(func() {
				pong := make(chan struct{})
				for n := 0; n < 2000 && assert.NoError(t, forwarder.Send(r.Forwarder, ping, n, pong)); n++ {
					<-pong
				}
			})
		}
		sending.Wait()
	})
}

func TestRoutesAndHandlersMayChangeWhileEventsAreEmitted(t *testing.T) {
	const emits = 5000
	hub := telemetry.NewHub()
	a, b := forwarder.New(hub, "a"), forwarder.New(hub, "b")
	require.NoError(t, a.Route("test"))
	require.NoError(t, step.Attach(hub, "inline", func(context.Context, int, int) { t.Error("an event ran inline while its route was replaced") }))
	var heard atomic.Int64
	unrouted := telemetry.NewEvent[int, int]("other.step")
	require.NoError(t, unrouted.Attach(hub, "steady", func(context.Context, int, int) { heard.Add(1) }))

	var all sync.WaitGroup
	for producer := range producers {
		all.Go(func() {
			for n := range emits {
				step.Emit(t.Context(), hub, n, producer)
				unrouted.Emit(t.Context(), hub, n, producer)
			}
		})
	}
	for range 1000 {
		assert.NoError(t, b.Route("test"))
		assert.NoError(t, unrouted.Attach(hub, "fleeting", func(context.Context, int, int) {}))
		assert.NoError(t, a.Route("test"))
		hub.Detach("fleeting")
	}
	all.Wait()
	assert.EqualValues(t, producers*emits, heard.Load())
	assert.EqualValues(t, producers*emits, a.Totals().Unavailable+b.Totals().Unavailable)
}
