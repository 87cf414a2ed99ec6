package study

import (
	"context"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
)

// saturation gives one worker events as fast as it can take them. Under the usual open
// loop both modes would complete the same number, which says nothing of their cost.
// The handler's work is a fixed computation, as timed once on this machine.
func saturation(events int, work time.Duration, userBus bool) live.Saturation {
	steps, state := 0, uint64(1)
	if work > 0 {
		steps = int(work.Seconds() * stepsPerSecond())
	}
	return live.Saturation{Events: events, UserBus: userBus, Work: func() { state = compute(state, steps) }}
}

// delivery is the mean cost of one event, from its making to its handler's return.
// In either mode one event in twenty is a command, whose key is an allocation.
type delivery struct {
	nanoseconds float64
	allocations float64 // by the whole process, so run nothing else meanwhile
}

// measure times neither starting up nor reporting.
func measure(ctx context.Context, s live.Saturation) (d delivery, err error) {
	var (
		before, after runtime.MemStats
		began         time.Time
	)
	s.Begin = func() {
		runtime.ReadMemStats(&before)
		began = time.Now()
	}
	s.End = func() {
		d.nanoseconds = float64(time.Since(began)) / float64(s.Events)
		runtime.ReadMemStats(&after)
		d.allocations = float64(after.Mallocs-before.Mallocs) / float64(s.Events)
	}
	err = s.Run(ctx)
	return d, err
}

// compute is a xorshift generator. Each step needs the last, so no compiler or
// processor can shorten it. Spinning on the clock instead would absorb any delay.
//
//go:noinline
func compute(state uint64, steps int) uint64 {
	for range steps {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	return state
}

// stepsPerSecond takes the fastest try, since noise only ever slows one. Tries are short
// and many: were all of them slowed, the handler would do less than its stated work.
var stepsPerSecond = sync.OnceValue(func() float64 {
	const steps = 1 << 15
	fastest := time.Duration(math.MaxInt64)
	for range 4000 {
		began := time.Now()
		runtime.KeepAlive(compute(1, steps))
		fastest = min(fastest, max(time.Since(began), time.Microsecond))
	}
	return steps / fastest.Seconds()
})
