package experiments_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
)

// figures are what runs cost: sums over all of them, and the worst of any.
type figures struct {
	events, deliveries     int64
	publishing, cpu, gcCPU time.Duration
	collections            int64

	heap   int64
	ageP99 time.Duration
}

// measure runs a scenario on the real clock as often as the benchmark asks.
func measure(b *testing.B, s lab.Scenario, options ...lab.Option) (f figures) {
	runtime.GC()
	for b.Loop() {
		f.add(labtest.Run(b, s, options...))
	}
	b.ReportMetric(0, "ns/op") // the scenario sets the length of a run
	b.ReportMetric(f.ageP99.Seconds()*1000, "age-p99-ms")
	return f
}

func (f *figures) add(r *lab.Report) {
	f.events += r.Total.Published
	f.publishing += r.Total.PublisherBlocked.Duration()
	for _, subscriber := range r.Total.Subscribers {
		f.deliveries += subscriber.Completed
		f.ageP99 = max(f.ageP99, subscriber.AgeEnd.P99.Duration())
	}
	for _, window := range r.Windows {
		if used := window.Runtime; used != nil {
			f.cpu += used.CPU.Duration()
			f.gcCPU += used.GCCPU.Duration()
			f.collections += used.GCCycles
			f.heap = max(f.heap, used.HeapBytes)
		}
	}
}

func (f figures) reportBus(b *testing.B) {
	b.ReportMetric(float64(f.publishing)/float64(f.events), "publish-ns/event")
	b.ReportMetric(float64(f.cpu)/float64(f.deliveries), "cpu-ns/delivery")
	b.ReportMetric(float64(f.heap)/1e6, "heap-MB")
}
