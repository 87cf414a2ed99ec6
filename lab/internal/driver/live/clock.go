package live

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

const never = timeline.Never

const (
	beatEvery = 100 * time.Millisecond

	// pauseLimit is how long the process may stand still before its run proves nothing.
	pauseLimit = 2 * time.Second
)

// clock counts from the start of a run, and reads zero until then. If the process is paused,
// the clock stays where that happened, so that nobody sets about the time that was missed.
type clock struct {
	epoch   atomic.Pointer[time.Time]
	beat    atomic.Int64 // when the process was last seen to run
	stopped atomic.Bool
}

func (c *clock) start(epoch time.Time) {
	c.beat.Store(int64(time.Since(epoch)))
	c.epoch.Store(&epoch)
}

// keepBeating goes on until ctx ends, or the process is found to have been paused.
func (c *clock) keepBeating(ctx context.Context) {
	for interrupt.Sleep(ctx, beatEvery) {
		now, pause := c.read()
		if pause > 0 {
			return
		}
		c.beat.Store(int64(now))
	}
}

func (c *clock) running() bool { return c.epoch.Load() != nil && !c.stopped.Load() }

func (c *clock) now() time.Duration {
	now, _ := c.read()
	return now
}

// read also returns for how long the clock has stood still, if it has.
func (c *clock) read() (now, pause time.Duration) {
	epoch := c.epoch.Load()
	if epoch == nil {
		return 0, 0
	}
	now = time.Since(*epoch)
	if beat := time.Duration(c.beat.Load()); now-beat > pauseLimit {
		now, pause = beat+beatEvery, now-beat
	}
	return max(0, now), pause
}
