// Package usage says what machine the lab is on, and what the process is using of it.
package usage

import (
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/pressurelab/pressurelab/lab/report"
)

// Environment describes the machine. What the system will not tell is left empty.
func Environment() report.Environment {
	env := machine()
	env.GOMAXPROCS = runtime.GOMAXPROCS(0)
	return env
}

var machine = sync.OnceValue(func() report.Environment {
	env := report.Environment{GoVersion: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.NumCPU()}
	if cpus, err := cpu.Info(); err == nil && len(cpus) > 0 {
		env.CPUModel = cpus[0].ModelName
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		env.MemoryBytes = memory.Total
	}
	return env
})

const (
	heapObjects = "/memory/classes/heap/objects:bytes"
	heapLive    = "/gc/heap/live:bytes"
)

func read(name string) int64 {
	sample := [1]metrics.Sample{{Name: name}}
	metrics.Read(sample[:])
	return int64(sample[0].Value.Uint64())
}

// LiveHeap collects garbage and returns the bytes that are left.
func LiveHeap() int64 {
	runtime.GC()
	return read(heapLive)
}

// HeapExceeds reports whether the heap is over a limit even without its garbage.
// A limit of zero is none.
func HeapExceeds(limit int64) bool {
	return limit > 0 && read(heapObjects) > limit && LiveHeap() > limit
}

// Sampler measures the process from one call of Sample to the next.
type Sampler struct {
	samples   []metrics.Sample
	cpu       time.Duration
	gcCPU     float64
	gcCycles  uint64
	latencies []uint64
}

// NewSampler starts the first interval.
func NewSampler() *Sampler {
	s := &Sampler{samples: []metrics.Sample{
		{Name: heapObjects}, {Name: "/gc/cycles/total:gc-cycles"},
		{Name: "/cpu/classes/gc/total:cpu-seconds"}, {Name: "/sched/latencies:seconds"},
	}}
	s.Sample()
	return s
}

// Sample ends an interval and starts the next.
func (s *Sampler) Sample() report.Runtime {
	metrics.Read(s.samples)
	cycles, gcCPU := s.samples[1].Value.Uint64(), s.samples[2].Value.Float64()
	spent := cpuTime()
	used := report.Runtime{
		HeapBytes: int64(s.samples[0].Value.Uint64()), Goroutines: int64(runtime.NumGoroutine()),
		CPU: report.ToMillis(spent - s.cpu), GCCPU: millis(gcCPU - s.gcCPU), GCCycles: int64(cycles - s.gcCycles),
		SchedLatencyP99: millis(s.latencyP99(s.samples[3].Value.Float64Histogram())),
	}
	s.cpu, s.gcCPU, s.gcCycles = spent, gcCPU, cycles
	return used
}

// latencyP99 is the percentile of what the runtime's histogram has gained.
func (s *Sampler) latencyP99(h *metrics.Float64Histogram) (seconds float64) {
	if s.latencies == nil {
		s.latencies = make([]uint64, len(h.Counts))
	}
	defer copy(s.latencies, h.Counts)
	var total, below uint64
	for i, count := range h.Counts {
		total += count - s.latencies[i]
	}
	for i := 0; below*100 < total*99; i++ {
		below += h.Counts[i] - s.latencies[i]
		if seconds = h.Buckets[i+1]; math.IsInf(seconds, 1) {
			seconds = h.Buckets[i]
		}
	}
	return seconds
}

func millis(seconds float64) report.Millis {
	return report.ToMillis(time.Duration(seconds * float64(time.Second)).Round(time.Microsecond))
}
