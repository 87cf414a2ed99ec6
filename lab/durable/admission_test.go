package durable_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// An admitter stores one 100 B command, synced.
type admitter func(id uint64) error

var payload = make([]byte, 100)

func durableAdmitter(b *testing.B) admitter {
	queue := open(b, newPath(b)).Queue("commands")
	return func(id uint64) error {
		_, err := queue.Put(b.Context(), []mailbox.Record{{ID: strconv.FormatUint(id, 10), Data: payload}})
		return err
	}
}

// batchAdmitter gives bbolt's Batch ascending keys and no encoding. It waits 10 ms
// for more callers, unless it has size of them.
func batchAdmitter(b *testing.B, size int) admitter {
	bolt, name := must(bbolt.Open(newPath(b), 0o600, nil)), []byte("commands")
	b.Cleanup(func() { bolt.Close() })
	bolt.MaxBatchSize = size
	require.NoError(b, bolt.Update(func(tx *bbolt.Tx) error { _, err := tx.CreateBucket(name); return err }))
	return func(id uint64) error {
		return bolt.Batch(func(tx *bbolt.Tx) error { return tx.Bucket(name).Put(binary.BigEndian.AppendUint64(nil, id), payload) })
	}
}

// A crowd is callers who each admit one command at a time.
type crowd struct {
	admit   admitter
	callers int
	last    atomic.Uint64
}

// run gives every caller as many commands, so that no Batch is left to its timer.
func (c *crowd) run(b *testing.B, each int) time.Duration {
	start := time.Now()
	var running sync.WaitGroup
	for range c.callers {
		running.Go(func() {
			for range each {
				if err := c.admit(c.last.Add(1)); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	return time.Since(start)
}

// BenchmarkAdmission takes turns between the store and bbolt's Batch, so that both
// meet the same disk, and reports the median of the store's rate over Batch's.
// A tuned Batch has been told how many callers there are.
func BenchmarkAdmission(b *testing.B) {
	const each = 50
	for _, callers := range []int{1, 64} {
		for _, peer := range []struct {
			name string
			size int
		}{{"batch", 1000}, {"tuned-batch", callers}} {
			b.Run(fmt.Sprintf("callers=%d/peer=%s", callers, peer.name), func(b *testing.B) {
				ours := crowd{admit: durableAdmitter(b), callers: callers}
				theirs := crowd{admit: batchAdmitter(b, peer.size), callers: callers}
				var ourTime, theirTime time.Duration
				var ratios []float64
				for b.Loop() {
					our, their := ours.run(b, each), theirs.run(b, each)
					ourTime, theirTime = ourTime+our, theirTime+their
					ratios = append(ratios, float64(their)/float64(our))
				}
				slices.Sort(ratios)
				commands := float64(b.N * each * callers)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(commands/ourTime.Seconds(), "commands/s")
				b.ReportMetric(commands/theirTime.Seconds(), "peer-commands/s")
				b.ReportMetric(ratios[len(ratios)/2], "ratio")
			})
		}
	}
}
