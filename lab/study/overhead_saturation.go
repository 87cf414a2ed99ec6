package study

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
)

// A Saturation gives one worker events as fast as it can take them. Under the usual
// open loop both modes would complete the same number, which says nothing of their cost.
type Saturation struct {
	Events int
	Work   time.Duration // the handler's fixed computation, as timed once on this machine

	// Control takes the same events through the same bus, mailbox and worker, but keeps
	// plain counters in place of the ledger, the meters, the clock and the watchdog.
	Control bool
}

// A Delivery is the mean cost of one event, from its making to its handler's return.
// In either mode one event in twenty is a command, whose key is an allocation.
type Delivery struct {
	Nanoseconds float64
	Allocations float64 // by the whole process, so run nothing else meanwhile
}

// Run measures the deliveries. Starting up and reporting are not timed.
func (s Saturation) Run(ctx context.Context) (Delivery, error) {
	if s.Events < 1 || s.Work < 0 {
		return Delivery{}, fmt.Errorf("a saturation takes at least 1 event and no negative work, not %d and %v", s.Events, s.Work)
	}
	steps, state := int(s.Work.Seconds()*stepsPerSecond()), uint64(1)
	used, err := live.Saturate(ctx, s.Events, func() { state = compute(state, steps) }, s.Control)
	n := float64(s.Events)
	return Delivery{Nanoseconds: float64(used.Elapsed) / n, Allocations: float64(used.Allocations) / n}, err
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

// handOff returns the nanoseconds in which a buffered channel passes one value from
// one goroutine to another.
func handOff(values int) float64 {
	channel, began := make(chan int, 1024), time.Now()
	go func() {
		defer close(channel)
		for i := range values {
			channel <- i
		}
	}()
	for range channel {
	}
	return float64(time.Since(began)) / float64(values)
}
