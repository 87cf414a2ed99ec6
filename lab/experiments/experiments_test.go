package experiments_test

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
	"github.com/pressurelab/pressurelab/lab/labtest"
)

// steady is judged on safety alone: here the ages are the findings.
const steady = `
report: brief
window: 250ms
classes: [{name: dashboard, kind: state, keys: 100}]
subscribers: [{name: healthy}]
phases: [{name: load, role: overload, duration: 2s, rate: 5000}]`

// BenchmarkPayload sends 5,000 events a second to ten subscribers, who share each
// payload or get a copy of it.
func BenchmarkPayload(b *testing.B) {
	for _, size := range []string{"100B", "10kB"} {
		for _, held := range []string{"shared", "copied"} {
			b.Run(fmt.Sprintf("size=%s/held=%s", size, held), func(b *testing.B) {
				f := measure(b, labtest.Parse(b, steady, "healthy.count=10", "payload="+size), withInboxes(held == "copied"))
				f.reportBus(b)
				b.ReportMetric(float64(f.collections)/float64(b.N), "collections")
			})
		}
	}
}

// BenchmarkSubscribers sends 500 events a second to more and more subscribers.
func BenchmarkSubscribers(b *testing.B) {
	for _, count := range []int{1, 10, 100, 1000} {
		b.Run(fmt.Sprint("count=", count), func(b *testing.B) {
			s := labtest.Parse(b, steady, "load.rate=500", fmt.Sprint("healthy.count=", count))
			measure(b, s, withInboxes(false)).reportBus(b)
		})
	}
}

// BenchmarkTopics has a hundred subscribers who each want a hundredth of the keys. On
// one topic each gets everything and throws most of it away; with more, it joins only
// the topic that has its keys. The useful work is the same: one handling of each event.
func BenchmarkTopics(b *testing.B) {
	const subscribers = 100
	for _, topics := range []int{1, 10, 100} {
		b.Run(fmt.Sprint("topics=", topics), func(b *testing.B) {
			var (
				readers         sync.WaitGroup
				arrived, wanted atomic.Int64
			)
			buses, closed := make([]fanout.Bus[int], topics), make(chan struct{})
			for share := range subscribers {
				inbox := fanout.NewInbox[int]()
				buses[share%topics] = append(buses[share%topics], inbox)
				readers.Go(func() {
					var all, mine int64
					read(inbox, closed, func(key int) {
						if all++; key%subscribers == share {
							mine++
						}
					})
					arrived.Add(all)
					wanted.Add(mine)
				})
			}
			for key := range b.N {
				buses[key%topics].Publish(key)
			}
			close(closed)
			readers.Wait()
			require.EqualValues(b, b.N, wanted.Load())
			b.ReportMetric(float64(arrived.Load())/float64(b.N), "deliveries/event")
		})
	}
}

// BenchmarkBacklog runs a healthy subscriber in a process that also holds a million
// events for somebody else. Its handler makes garbage, as handlers do, and each
// collection must then look at every pointer in the backlog.
func BenchmarkBacklog(b *testing.B) {
	b.Run("held=objects", func(b *testing.B) { besideBacklog(b, new(objects).hold) })
	b.Run("held=packed", func(b *testing.B) { besideBacklog(b, new(packed).hold) })
}

func besideBacklog(b *testing.B, hold func(lab.Event)) {
	payload := make([]byte, 100)
	for id := range uint64(1_000_000) {
		hold(lab.Event{ID: id, Class: "command", Key: fmt.Sprint("order-", id), Sequence: id, Payload: payload})
	}
	var garbage []byte
	f := measure(b, labtest.Parse(b, steady, "load.duration=4s"), lab.WithHandler("healthy", func(context.Context, lab.Event) error {
		garbage = make([]byte, 64<<10)
		return nil
	}))
	require.Positive(b, f.collections)
	b.ReportMetric(f.gcCPU.Seconds()*1000/float64(f.collections), "gc-ms/collection")
	b.ReportMetric(float64(f.collections)/float64(b.N), "collections")
	b.ReportMetric(float64(f.heap)/1e6, "heap-MB")
	runtime.KeepAlive(garbage)
	runtime.KeepAlive(hold)
}

// objects is a backlog as most programs would write it: three objects for each event.
type objects []*lab.Event

func (o *objects) hold(e lab.Event) {
	e.Payload = bytes.Clone(e.Payload)
	*o = append(*o, &e)
}

// packed holds the same in two slices without pointers, which a collection skips.
type packed struct {
	headers []header
	text    []byte // each event's class, key and payload in turn
}

type header struct {
	id, sequence        uint64
	due                 time.Duration
	class, key, payload int32 // lengths
}

func (p *packed) hold(e lab.Event) {
	p.headers = append(p.headers, header{e.ID, e.Sequence, e.Due, int32(len(e.Class)), int32(len(e.Key)), int32(len(e.Payload))})
	p.text = append(append(append(p.text, e.Class...), e.Key...), e.Payload...)
}
