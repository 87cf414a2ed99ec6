package peers

import (
	"context"
	"runtime"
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
			sink := new(sink)
			writer := diode.NewWriter(sink, forwarder.DefaultCapacity, side.poll, nil)
			defer writer.Close()
			var e entry
			sink.measure(b, func() { _, _ = writer.Write(e[:]) })
		})
	}
	b.Run("with=forwarder", func(b *testing.B) {
		sink, hub := new(sink), telemetry.NewHub()
		f := forwarder.New(hub, "entries")
		require.NoError(b, logged.Attach(hub, "sink", func(context.Context, entry, struct{}) { sink.taken.Add(1) }))
		var serving sync.WaitGroup
		defer serving.Wait()
		ctx, stop := context.WithCancel(b.Context())
		defer stop()
		serving.Go(func() { _ = f.Serve(ctx) })
		require.NoError(b, f.WaitServed(ctx))
		sink.measure(b, func() { _ = forwarder.Send(f, logged, entry{}, struct{}{}) })
	})
}

// sink is a consumer that counts.
type sink struct{ taken atomic.Int64 }

func (s *sink) Write(p []byte) (int, error) {
	s.taken.Add(1)
	return len(p), nil
}

// measure times only the sends, in bursts that fit. A producer that ran on would
// overflow either side, and dropping everything is very fast.
func (s *sink) measure(b *testing.B, send func()) {
	var (
		sending time.Duration
		sent    int64
	)
	for left := b.N; left > 0; {
		burst, began := min(left, forwarder.DefaultCapacity/2), time.Now()
		for range burst {
			send()
		}
		sending, sent, left = sending+time.Since(began), sent+int64(burst), left-burst
		for nudges := 0; !s.reaches(sent); nudges++ {
			require.Less(b, nudges, 100, "an entry was lost")
			send() // the diode's consumer can sleep through a signal, until the next
			sent++
		}
	}
	b.ReportMetric(float64(sending)/float64(b.N), "ns/op")
}

func (s *sink) reaches(count int64) bool {
	for began := time.Now(); s.taken.Load() < count; runtime.Gosched() {
		if time.Since(began) > 20*time.Millisecond {
			return false
		}
	}
	return true
}
