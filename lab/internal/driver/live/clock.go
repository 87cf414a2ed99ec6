package live

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

const never = timeline.Never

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
