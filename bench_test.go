package pressurelab_test

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
)

// BenchmarkSim simulates the reference profile.
func BenchmarkSim(b *testing.B) {
	s := labtest.Profile(b, "sustained-60s")
	for b.Loop() {
		labtest.Simulate(b, s)
	}
	b.ReportMetric(s.Length().Seconds()*float64(b.N)/b.Elapsed().Seconds(), "x-real-time")
}

// BenchmarkDriver takes events to three subscribers as fast as it can. The lab, with
// its whole ledger and its report, should reach a third of the rate of a bare loop.
func BenchmarkDriver(b *testing.B) {
	const events = 1_000_000
	b.Run("with=channels", func(b *testing.B) {
		for b.Loop() {
			feedChannels(events, 3)
		}
		b.ReportMetric(events*float64(b.N)/b.Elapsed().Seconds(), "events/s")
	})
	b.Run("with=lab", func(b *testing.B) {
		s := threeSubscribers(b, "report=brief", "load.role=overload", "load.duration=1ms", "load.rate=0", fmt.Sprint("load.burst=", events))
		for b.Loop() {
			requireAllCompleted(b, labtest.Run(b, s), events)
		}
		b.ReportMetric(events*float64(b.N)/b.Elapsed().Seconds(), "events/s")
	})
}

// BenchmarkPacedDriver offers 500,000 events a second, which should leave the
// publisher's lag under 10 ms.
func BenchmarkPacedDriver(b *testing.B) {
	s := threeSubscribers(b, "report=brief", "load.role=overload", "load.duration=2s", "load.rate=500000")
	var lag, age float64
	for b.Loop() {
		r := labtest.Run(b, s)
		requireAllCompleted(b, r, 1_000_000)
		lag = max(lag, float64(r.Total.PublisherLag.P99))
		for _, subscriber := range r.Total.Subscribers {
			age = max(age, float64(subscriber.AgeEnd.P99))
		}
	}
	b.ReportMetric(lag, "lag-p99-ms")
	b.ReportMetric(age, "age-p99-ms")
}

func threeSubscribers(t testing.TB, settings ...string) lab.Scenario {
	return labtest.Parse(t, `
classes:
  - {name: dashboard, kind: state, share: 80, keys: 2000}
  - {name: hint, kind: hint, share: 15, keys: 500}
  - {name: command, kind: command, share: 5}
subscribers: [{name: healthy, count: 3}]
phases: [{name: load, duration: 1s, rate: 1}]`, settings...)
}

func requireAllCompleted(t testing.TB, r *lab.Report, events int64) {
	for name, subscriber := range r.Total.Subscribers {
		require.Equal(t, events, subscriber.Completed, name)
	}
}

// feedChannels is the least that a fan-out can be: a channel and a reader for each subscriber.
func feedChannels(events, subscribers int) {
	var readers sync.WaitGroup
	channels := make([]chan int, subscribers)
	for i := range channels {
		channel := make(chan int, 1024)
		channels[i] = channel
		readers.Go(func() {
			for range channel {
			}
		})
	}
	for event := range events {
		for _, channel := range channels {
			channel <- event
		}
	}
	for _, channel := range channels {
		close(channel)
	}
	readers.Wait()
}

// BenchmarkScale simulates an overloaded subscriber that coalesces, and then ten
// times as much of one thing. That should take at most twelve times as long.
func BenchmarkScale(b *testing.B) {
	for _, dimension := range scaleDimensions {
		for _, times := range []int{1, 10} {
			b.Run(fmt.Sprintf("of=%s/times=%d", dimension.name, times), func(b *testing.B) {
				s := dimension.scenario(b, times)
				for b.Loop() {
					labtest.Simulate(b, s)
				}
			})
		}
	}
}

type scaleDimension struct {
	name  string
	bases map[string]int // by setting
}

var scaleDimensions = []scaleDimension{
	{"events", map[string]int{"load.duration=%ds": 20}},
	{"keys", map[string]int{"dashboard.keys=%d": 5000, "load.duration=%ds": 20}},
	{"subscribers", map[string]int{"slow.count=%d": 2}},
}

// The copies' service times differ, or the lab would simulate only one.
func (d scaleDimension) scenario(t testing.TB, times int) lab.Scenario {
	var settings []string
	for setting, base := range d.bases {
		settings = append(settings, fmt.Sprintf(setting, base*times))
	}
	return labtest.Parse(t, `
report: brief
classes: [{name: dashboard, kind: state, keys: 5000}]
subscribers:
  - {name: slow, role: slow, count: 2, service: 1ms, service_dist: exponential, policy: {dashboard: {use: coalesce, order: busiest}}}
phases: [{name: load, duration: 20s, rate: 5000}]
drain: 2m`, settings...)
}

// BenchmarkConsume simulates the same deliveries with no group, through a queue and
// through a log. Neither should cost more than twice the first.
func BenchmarkConsume(b *testing.B) {
	for _, through := range []string{"plain", "queue", "log"} {
		b.Run("through="+through, func(b *testing.B) {
			s := labtest.Parse(b, `
classes: [{name: job, kind: command, keys: 1000}]
subscribers: [{name: w, service: 100us}]
phases: [{name: load, duration: 60s, rate: 5000}]`)
			if through != "plain" {
				require.NoError(b, s.Set("w.consume.kind", through))
			}
			for b.Loop() {
				labtest.Simulate(b, s)
			}
		})
	}
}

// BenchmarkCopies simulates copies that nothing tells apart. A thousand should cost at
// most twenty times one.
func BenchmarkCopies(b *testing.B) {
	for _, copies := range []int{1, 1000} {
		b.Run(fmt.Sprint("copies=", copies), func(b *testing.B) {
			s := threeSubscribers(b, fmt.Sprint("healthy.count=", copies), "healthy.service=100us", "load.duration=60s", "load.rate=1000")
			for b.Loop() {
				labtest.Simulate(b, s)
			}
		})
	}
}

// BenchmarkZipf coalesces a skewed class whose waiting keys grow all through the run.
// Ten times the keys for ten times as long should cost at most fifteen times as much.
func BenchmarkZipf(b *testing.B) {
	for _, times := range []int{1, 10} {
		b.Run(fmt.Sprint("times=", times), func(b *testing.B) {
			s := labtest.Parse(b, fmt.Sprintf(`
report: brief
drain: 0s
classes: [{name: level, kind: state, keys: %d, key_order: zipf}]
subscribers: [{name: slow, role: slow, service: 20ms, policy: {level: {use: coalesce}}}]
phases: [{name: load, role: overload, duration: %dm, rate: 100}]
expect: {slow: {pending: 100%%}}`, 100_000*times, 6*times))
			for b.Loop() {
				labtest.Simulate(b, s)
			}
		})
	}
}

// BenchmarkRebalanceStorm multiplies the members, partitions and load of the profile in which
// a group keeps rebalancing. Ten times as many should cost at most fifteen times as much.
func BenchmarkRebalanceStorm(b *testing.B) {
	for _, eager := range []bool{false, true} {
		for _, times := range []int{3, 30, 300} {
			b.Run(fmt.Sprintf("eager=%t/members=%d", eager, 3*times), func(b *testing.B) {
				settings := []string{"consumer.service_dist=exponential", fmt.Sprint("consumer.consume.eager=", eager)}
				for path, value := range map[string]int{
					"consumer.members": 3, "consumer.consume.partitions": 6, "order.keys": 1000,
					"baseline.rate": 60, "burst.rate": 60, "burst.burst": 2000, "recovery.rate": 60,
				} {
					settings = append(settings, fmt.Sprint(path, "=", value*times))
				}
				s := labtest.Profile(b, "rebalance", settings...)
				var r *lab.Report
				var err error
				for b.Loop() {
					r, err = lab.Simulate(b.Context(), s)
					require.NoError(b, err)
				}
				b.ReportMetric(float64(r.Total.Subscribers["consumer"].Deliveries), "deliveries/op")
			})
		}
	}
}

// BenchmarkAutoscaledDay goes from 1 member to 500 and back twice an hour. Once the first peak has
// passed, the heap should grow only by the report's own windows, however many members have been.
func BenchmarkAutoscaledDay(b *testing.B) {
	for _, hours := range []int{1, 24} {
		b.Run(fmt.Sprint("hours=", hours), func(b *testing.B) {
			s := labtest.Parse(b, fmt.Sprintf(`
window: 1m
classes: [{name: job, kind: command}]
subscribers: [{name: worker, role: slow, service: 2m, start_up: 30s, autoscale: {max: 500, backlog_per_member: 1}}]
phases: [{name: day, duration: %dh, rate: 5, oscillate: {low: 0, period: 30m}}]`, hours))
			var started int
			mostLive := watchHeap()
			for b.Loop() {
				r, err := lab.Simulate(b.Context(), s)
				require.NoError(b, err)
				require.Equal(b, 500, r.Total.Subscribers["worker"].MembersMax)
				started = 0
				for _, scaling := range r.Scalings {
					started += max(0, scaling.To-scaling.From)
				}
			}
			b.ReportMetric(float64(started), "members-started")
			b.ReportMetric(float64(mostLive())/1e6, "live-MB")
		})
	}
}

// watchHeap follows what each collection finds to be live, until it is asked for the most.
func watchHeap() (most func() uint64) {
	runtime.GC()
	answer := make(chan uint64)
	go func() {
		var peak uint64
		for live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}; ; {
			metrics.Read(live)
			peak = max(peak, live[0].Value.Uint64())
			select {
			case answer <- peak:
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	return func() uint64 { return <-answer }
}
