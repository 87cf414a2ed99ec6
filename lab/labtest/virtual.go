package labtest

import (
	"fmt"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
)

// frozenLimit is how long, in real time, a second of virtual time may take.
const frozenLimit = 20 * time.Second

// RunVirtual is [Run] inside a testing/synctest bubble, where sleeps and timers take
// no real time. Computation and I/O take no virtual time, so a handler that is slow
// for those reasons looks instant. Channels must be made inside the run, as by the
// function given to [lab.WithBus].
//
// Virtual time cannot pass while a goroutine waits for a mutex, so code that blocks
// while holding one needs [Run]. If that happens the test fails and says so.
func RunVirtual(t *testing.T, s lab.Scenario, options ...lab.Option) *lab.Report {
	t.Helper()
	return demandPass(t, TryVirtual(t, s, options...))
}

// TryVirtual is [RunVirtual] for a run that may fail: the verdict is left to the test.
func TryVirtual(t *testing.T, s lab.Scenario, options ...lab.Option) *lab.Report {
	t.Helper()
	r, err := runInBubble(t, frozenLimit, s, append(slices.Clip(options), lab.InVirtualTime()))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// runInBubble watches the bubble from outside, where time is real.
func runInBubble(t *testing.T, limit time.Duration, s lab.Scenario, options []lab.Option) (*lab.Report, error) {
	var (
		r       *lab.Report
		err     error
		seconds atomic.Int64
		done    = make(chan struct{})
	)
	go func() {
		defer close(done)
		defer func() {
			// A bubble panics if it ends with goroutines blocked. A report that has
			// already failed explains them better.
			if cause := recover(); cause != nil && (r == nil || r.Verdict != report.Fail) {
				err = fmt.Errorf("%v; a bus must end its goroutines in Close, and a handler must return when its context ends", cause)
			}
		}()
		synctest.Test(t, func(t *testing.T) {
			defer countSeconds(&seconds)()
			r, err = lab.Run(t.Context(), s, options...)
		})
	}()

	patience := time.NewTicker(limit)
	defer patience.Stop()
	for last := int64(0); ; last = seconds.Load() {
		select {
		case <-done:
			return r, err
		case <-patience.C:
		}
		if seconds.Load() == last {
			var stacks strings.Builder
			_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Builder does not fail
			return nil, fmt.Errorf("virtual time stood still for %v of real time, as it does while a goroutine waits "+
				"for a mutex or for I/O; use labtest.Run, which can judge such code\n\n%s", limit, &stacks)
		}
	}
}

func countSeconds(seconds *atomic.Int64) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for tick := time.Tick(time.Second); ; seconds.Add(1) {
			select {
			case <-tick:
			case <-stopped:
				return
			}
		}
	}()
	return func() { close(stopped) }
}
