package forwarder_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

type (
	size struct {
		Bytes int
		Took  time.Duration
	}
	place struct{ Path string }
)

var (
	served  = telemetry.NewEvent[size, place]("http.request.served") // routed
	queried = telemetry.NewEvent[size, place]("db.query.done")       // handled inline
	evicted = telemetry.NewEvent[size, place]("cache.entry.evicted") // nobody listens
)

// wired returns a hub as an application would have it, with routes and handlers,
// and the forwarder that takes the served event to handle.
func wired(tb testing.TB, handle func(context.Context)) (*telemetry.Hub, *forwarder.Forwarder) {
	hub := telemetry.NewHub()
	f := forwarder.New(hub, "logs")
	require.NoError(tb, f.Route("http"))
	require.NoError(tb, f.Route("grpc.server"))
	require.NoError(tb, served.Attach(hub, "served", func(ctx context.Context, _ size, _ place) { handle(ctx) }))
	require.NoError(tb, queried.Attach(hub, "queried", func(context.Context, size, place) {}))
	serveLive(tb, f)
	return hub, f
}

func keepUp(context.Context)    {}
func stall(ctx context.Context) { <-ctx.Done() }

func sendOne(f *forwarder.Forwarder) error {
	return forwarder.Send(f, served, size{Bytes: 512}, place{"/"})
}

func TestTheHotPathsAllocateNothing(t *testing.T) {
	const runs = forwarder.DefaultCapacity/2 - 1 // AllocsPerRun adds one to warm up
	hub, f := wired(t, stall)
	ctx, unserved := t.Context(), forwarder.New(hub, "unserved")
	allocations := func(what string, op func()) { assert.Zero(t, testing.AllocsPerRun(runs, op), what) }

	allocations("an accepted send", func() { _ = sendOne(f) })
	allocations("a routed emit", func() { served.Emit(ctx, hub, size{Bytes: 512}, place{"/"}) })
	require.Zero(t, f.Totals(), "all of those were accepted")
	allocations("a rejected send", func() { _ = sendOne(f) })
	require.EqualValues(t, runs+1, f.Totals().Rejected)
	allocations("an unavailable send", func() { _ = sendOne(unserved) })
	allocations("an inline emit", func() { queried.Emit(ctx, hub, size{Bytes: 512}, place{"/"}) })
	allocations("an emit with no handler", func() { evicted.Emit(ctx, hub, size{Bytes: 512}, place{"/"}) })
}

// BenchmarkHandOff measures what the producer pays. A producer in a tight loop
// outruns any consumer and would end up timing refusals, so where every event
// must be accepted the clock stops once a capacity's worth is sent, until the
// consumer has caught up. The channel gets the same treatment and the same values.
func BenchmarkHandOff(b *testing.B) {
	b.Run("op=channel-send", func(b *testing.B) {
		type message struct {
			size
			place
		}
		queue, caughtUp := make(chan message, forwarder.DefaultCapacity), make(chan struct{})
		defer close(queue)
		go func() {
			for m := range queue {
				if m.Bytes == 0 {
					caughtUp <- struct{}{}
				}
			}
		}()
		for sent := 1; b.Loop(); sent++ {
			select {
			case queue <- message{size{Bytes: 512}, place{"/"}}:
			default:
				b.Fatal("the channel was full")
			}
			if sent%forwarder.DefaultCapacity == 0 {
				b.StopTimer()
				queue <- message{}
				<-caughtUp
				b.StartTimer()
			}
		}
	})
	b.Run("op=accepted-send", func(b *testing.B) {
		_, f := wired(b, keepUp)
		for sent := 1; b.Loop(); sent++ {
			_ = forwarder.Send(f, served, size{Bytes: 512}, place{"/"})
			if sent%forwarder.DefaultCapacity == 0 {
				catchUp(b, f)
			}
		}
		require.Zero(b, f.Totals())
	})
	b.Run("op=routed-emit", func(b *testing.B) {
		hub, f := wired(b, keepUp)
		ctx := b.Context()
		for sent := 1; b.Loop(); sent++ {
			served.Emit(ctx, hub, size{Bytes: 512}, place{"/"})
			if sent%forwarder.DefaultCapacity == 0 {
				catchUp(b, f)
			}
		}
		require.Zero(b, f.Totals())
	})
	b.Run("op=refused-send", func(b *testing.B) {
		_, f := wired(b, stall)
		for range forwarder.DefaultCapacity {
			require.NoError(b, sendOne(f))
		}
		for b.Loop() {
			_ = forwarder.Send(f, served, size{Bytes: 512}, place{"/"})
		}
		require.EqualValues(b, b.N, f.Totals().Rejected)
	})
	b.Run("op=inline-emit", func(b *testing.B) { benchmarkEmit(b, queried) })
	b.Run("op=unheard-emit", func(b *testing.B) { benchmarkEmit(b, evicted) })
}

func catchUp(b *testing.B, f *forwarder.Forwarder) {
	b.StopTimer()
	require.NoError(b, f.WaitEmpty(b.Context()))
	b.StartTimer()
}

func benchmarkEmit(b *testing.B, event telemetry.Event[size, place]) {
	hub, _ := wired(b, keepUp)
	ctx := b.Context()
	for b.Loop() {
		event.Emit(ctx, hub, size{Bytes: 512}, place{"/"})
	}
}
