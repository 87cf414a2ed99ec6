package labtest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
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
	return demandPass(t, TryVirtual(t, s, options...), nil)
}

// TryVirtual is [RunVirtual] for a run that may fail: the verdict is left to the test.
func TryVirtual(t *testing.T, s lab.Scenario, options ...lab.Option) *lab.Report {
	t.Helper()
	r, err := runInBubble(t, frozenLimit, s, append(slices.Clip(options), lab.InVirtualTime()))
	switch {
	case r == nil:
		t.Fatal(err)
	case err != nil && r.Verdict == report.Fail: // the run may have left it stuck, and has said so
		t.Log(err)
	case err != nil:
		t.Errorf("%v\n%s", err, saveArtifacts(t, r))
	}
	return r
}

// runInBubble watches the bubble from outside, where time is real.
func runInBubble(t *testing.T, limit time.Duration, s lab.Scenario, options []lab.Option) (*lab.Report, error) {
	var (
		r       *lab.Report
		err     error
		bubble  string
		seconds atomic.Int64
		done    = make(chan struct{})
	)
	go func() {
		defer close(done)
		defer func() {
			// A bubble panics if it ends with goroutines blocked.
			if cause := recover(); cause != nil {
				err = errors.Join(err, fmt.Errorf("%v; a bus must end its goroutines in Close, and a handler must return when its context ends\n\n%s", cause, leaked(bubble)))
			}
		}()
		synctest.Test(t, func(t *testing.T) {
			bubble = bubbleName.FindString(string(debug.Stack()))
			go countSeconds(t.Context(), &seconds)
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

var bubbleName = regexp.MustCompile(`synctest bubble \d+\b`)

// leaked returns the stacks of the first few goroutines that are left in a bubble.
func leaked(bubble string) string {
	const few = 5
	all := make([]byte, 16<<20)
	stacks := slices.DeleteFunc(strings.Split(string(all[:runtime.Stack(all, true)]), "\n\n"), func(stack string) bool {
		return bubbleName.FindString(stack) != bubble
	})
	return fmt.Sprintf("left behind (%d):\n\n%s", len(stacks), strings.Join(stacks[:min(len(stacks), few)], "\n\n"))
}

func countSeconds(ctx context.Context, seconds *atomic.Int64) {
	for tick := time.Tick(time.Second); ; seconds.Add(1) {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
