package peers

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog/diode"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

type entry [32]byte

var logged = telemetry.NewEvent[entry, struct{}]("entry.logged")

// BenchmarkSend is what a producer pays to hand 32 bytes to a consumer on another
// goroutine. The diode wakes its consumer, as the forwarder does, or leaves it to poll.
func BenchmarkSend(b *testing.B) {
	for _, side := range []struct {
		name string
		poll time.Duration
	}{{"diode", 0}, {"polled-diode", time.Millisecond}} {
		b.Run("with="+side.name, func(b *testing.B) {
			sink := newSink()
			writer := diode.NewWriter(sink, forwarder.DefaultCapacity, side.poll, nil)
			defer writer.Close()
			var e entry
			sink.measure(b, func() { _, _ = writer.Write(e[:]) })
		})
	}
	b.Run("with=forwarder", func(b *testing.B) {
		sink, hub := newSink(), telemetry.NewHub()
		f := forwarder.New(hub, "entries")
		require.NoError(b, logged.Attach(hub, "sink", func(context.Context, entry, struct{}) { sink.take() }))
		var serving sync.WaitGroup
		defer serving.Wait()
		ctx, stop := context.WithCancel(b.Context())
		defer stop()
		serving.Go(func() { _ = f.Serve(ctx) })
		require.NoError(b, f.WaitServed(ctx))
		sink.measure(b, func() { _ = forwarder.Send(f, logged, entry{}, struct{}{}) })
	})
}

// sink is a consumer that says when it has caught up.
type sink struct {
	taken    int64
	awaited  atomic.Int64
	caughtUp chan struct{}
}

func newSink() *sink { return &sink{caughtUp: make(chan struct{}, 1)} }

func (s *sink) take() {
	if s.taken++; s.taken == s.awaited.Load() {
		s.caughtUp <- struct{}{}
	}
}

func (s *sink) Write(p []byte) (int, error) {
	s.take()
	return len(p), nil
}

// measure times only the sends, in bursts that fit. A producer that ran on would
// overflow either side, and dropping everything is very fast.
func (s *sink) measure(b *testing.B, send func()) {
	var sending time.Duration
	for left := b.N; left > 0; {
		burst := min(left, forwarder.DefaultCapacity/2)
		left -= burst
		s.awaited.Add(int64(burst))
		began := time.Now()
		for range burst {
			send()
		}
		sending += time.Since(began)
		select {
		case <-s.caughtUp:
		case <-time.After(10 * time.Second):
			b.Fatal("an entry was lost")
		}
	}
	b.ReportMetric(float64(sending)/float64(b.N), "ns/op")
}
