package live

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const never = time.Duration(math.MaxInt64)

// clock counts from the start of a run, and reads zero until then.
type clock struct {
	epoch   atomic.Pointer[time.Time]
	stopped atomic.Bool
}

func (c *clock) running() bool { return c.epoch.Load() != nil && !c.stopped.Load() }

func (c *clock) now() time.Duration {
	if epoch := c.epoch.Load(); epoch != nil {
		return max(0, time.Since(*epoch))
	}
	return 0
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, timer *time.Timer, d time.Duration) bool {
	timer.Reset(d)
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// within runs work that may never return, and waits for it only so long. A user's
// code cannot be killed, so the goroutine of work that is late is left behind.
func within(limit time.Duration, work func()) (returned bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}

func waitFor(group *sync.WaitGroup, limit time.Duration) bool { return within(limit, group.Wait) }
