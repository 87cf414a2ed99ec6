package peers

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/workqueue"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// channelSize is roomy enough that a channel's sender seldom has to park.
const channelSize = 1024

// BenchmarkPassThrough takes timestamped values from one producer to one consumer.
// The clock stops when the consumer has had the last.
func BenchmarkPassThrough(b *testing.B) {
	b.Run("with=channel", func(b *testing.B) {
		type stamped struct {
			value int
			at    time.Time
		}
		var consumer sync.WaitGroup
		channel, at, sum := make(chan stamped, channelSize), time.Now(), 0
		consumer.Go(func() {
			for m := range channel {
				sum += m.value
			}
		})
		for range b.N {
			channel <- stamped{1, at}
		}
		close(channel)
		consumer.Wait()
		require.Equal(b, b.N, sum)
	})
	b.Run("with=mailbox", func(b *testing.B) {
		sum := 0
		putOnes(b, mailbox.Config[int]{Handle: func(_ context.Context, m mailbox.Message[int]) error {
			sum += m.Value
			return nil
		}})
		require.Equal(b, b.N, sum)
	})
	b.Run("with=mailbox-batches", func(b *testing.B) {
		sum := 0
		putOnes(b, mailbox.Config[int]{HandleBatch: func(_ context.Context, batch []mailbox.Message[int]) error {
			for i := range batch {
				sum += batch[i].Value
			}
			return nil
		}})
		require.Equal(b, b.N, sum)
	})
}

const coalescedKeys = 2000

// BenchmarkCoalesce updates 2,000 keys in turn while a consumer takes the newest value
// of the key that has waited longest. handled/op is the share that was not superseded.
func BenchmarkCoalesce(b *testing.B) {
	var keys [coalescedKeys]string
	for i := range keys {
		keys[i] = fmt.Sprintf("device-%04d", i)
	}
	b.Run("with=workqueue", func(b *testing.B) {
		var (
			mu       sync.Mutex
			values   = map[string]int{}
			consumer sync.WaitGroup
			seen     sightings
		)
		queue := workqueue.NewTyped[string]()
		consumer.Go(func() {
			for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
				mu.Lock()
				value := values[key]
				mu.Unlock()
				seen.see(value)
				queue.Done(key)
			}
		})
		for i := range b.N {
			key := keys[i%len(keys)]
			mu.Lock()
			values[key] = i
			mu.Unlock()
			queue.Add(key)
		}
		queue.ShutDown()
		consumer.Wait()
		seen.report(b)
	})
	b.Run("with=mailbox", func(b *testing.B) {
		var seen sightings
		ctx, at := b.Context(), time.Now()
		box := open(b, mailbox.Config[int]{
			Classes: []mailbox.Class{{Kind: mailbox.State, Use: mailbox.Coalesce, Order: mailbox.Oldest}},
			Handle: func(_ context.Context, m mailbox.Message[int]) error {
				seen.see(m.Value)
				return nil
			},
		})
		for i := range b.N {
			if err := box.Put(ctx, mailbox.Message[int]{Value: i, Key: keys[i%len(keys)], At: at}); err != nil {
				b.Fatal(err)
			}
		}
		drain(b, box)
		seen.report(b)
	})
}

type sightings struct {
	count int
	last  [coalescedKeys]int
}

func (s *sightings) see(value int) {
	s.count++
	s.last[value%coalescedKeys] = value
}

func (s *sightings) report(b *testing.B) {
	b.StopTimer()
	for value := max(0, b.N-coalescedKeys); value < b.N; value++ {
		require.Equal(b, value, s.last[value%coalescedKeys], "each key's last update must be handled")
	}
	b.ReportMetric(float64(s.count)/float64(b.N), "handled/op")
}

func putOnes(b *testing.B, config mailbox.Config[int]) {
	ctx, at, box := b.Context(), time.Now(), open(b, config)
	for range b.N {
		if err := box.Put(ctx, mailbox.Message[int]{Value: 1, At: at}); err != nil {
			b.Fatal(err)
		}
	}
	drain(b, box)
}

func open(b *testing.B, config mailbox.Config[int]) *mailbox.Mailbox[int] {
	box, err := mailbox.Open(b.Context(), config)
	require.NoError(b, err)
	return box
}

func drain(b *testing.B, box *mailbox.Mailbox[int]) {
	_, err := box.Shutdown(b.Context())
	require.NoError(b, err)
}
