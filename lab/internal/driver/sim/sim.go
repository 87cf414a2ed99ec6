// Package sim drives subscriptions on a simulated clock. Each set that can affect one
// another has its own timeline, with a fixed order for ties, so a scenario gives the
// same report on every machine and any number of cores.
package sim

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/record"
	"github.com/pressurelab/pressurelab/lab/internal/driver/usage"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/report"
)

// The sets meet after each stretch of the run. A stretch is long enough to repay warming
// the cache for a set, and short enough that an interrupt or a memory limit is soon noticed.
const (
	stretchEvents     = 1 << 15
	stretchDeliveries = 1 << 20
	stretchWindows    = 64
	stretchSamples    = 1 << 14

	// memoryCheckEvery is the fewest deliveries between looks at the heap.
	memoryCheckEvery = 1 << 16
)

type simulation struct {
	plan      *schedule.Plan
	observer  subscription.Observer
	maxMemory int64

	load *load
	sets []*set // the load's front first, if it has one

	now       time.Duration
	window    schedule.Window
	unchecked int
	reason    report.Reason // why it stopped, once it has
}

// Run simulates a plan. A maxMemory of zero is no limit.
func Run(ctx context.Context, plan *schedule.Plan, observer subscription.Observer, maxMemory int64) (*report.Report, error) {
	s := &simulation{plan: plan, observer: observer, maxMemory: maxMemory, window: plan.After(schedule.Window{})}
	log, err := s.openSets()
	if err != nil {
		return nil, err
	}
	s.load = newLoad(log, s.sets[0])

	observer.PhaseStarted(0)
	for s.running(ctx) {
		if s.load.finished() && s.now >= plan.Length {
			s.drain()
		} else {
			s.publish()
		}
	}

	run := record.Run{Clock: report.Sim, Reason: s.reason, End: s.now, Publisher: s.load.meters, Results: make([]subscription.Result, len(plan.Subscribers))}
	closing := s.load.meters.Closing(s.now, s.reason)
	s.inParallel(func(set *set) { set.close(closing, run.Results) })
	s.announce()
	return run.Report(), nil
}

// horizon is as far as the next stretch may go. None crosses the end of a phase, so
// that an observer has heard all of one before the next begins.
func (s *simulation) horizon() time.Duration {
	end := s.plan.Deadline
	if s.window.Phase < len(s.plan.Phases) {
		end = s.plan.Phases[s.window.Phase].End
	}
	windows := min(stretchWindows, 1+stretchSamples/len(s.sets))
	return min(end, s.now+time.Duration(windows)*s.plan.Scenario.Window)
}

func (s *simulation) publish() {
	stretch, until := s.load.advance(s.now, s.horizon(), min(stretchEvents, stretchDeliveries/len(s.sets)))
	s.unchecked += (1 + len(stretch)) * len(s.sets)
	s.moveTo(until, stretch)
	if s.now == s.plan.Deadline && s.load.blocked() {
		s.stop(report.DrainExpired)
	}
}

// drain runs each set until it is idle, and then all of them as far as the last.
func (s *simulation) drain() {
	horizon, last := s.horizon(), s.now
	s.inParallel(func(set *set) { set.work(horizon) })
	for _, set := range s.sets {
		last = max(last, set.line.Now)
	}
	s.moveTo(last, nil)
	switch {
	case !slices.ContainsFunc(s.sets, func(set *set) bool { return !set.Idle() }):
		s.stop(report.Finished)
	case s.now == s.plan.Deadline:
		s.stop(report.DrainExpired)
	}
}

// moveTo lets each set live through a stretch of the load.
func (s *simulation) moveTo(now time.Duration, stretch []sending) {
	s.inParallel(func(set *set) { set.live(stretch, now) })
	s.announce()
	for s.now = now; s.window.End <= now; {
		s.window = subscription.PassWindow(s.plan, s.window, s.observer)
	}
}

func (s *simulation) announce() {
	for _, set := range s.sets {
		set.news.tell(s.observer, set.names)
	}
}

func (s *simulation) running(ctx context.Context) bool {
	switch {
	case s.reason != "":
	case ctx.Err() != nil:
		s.stop(report.Interrupted)
	case s.unchecked >= memoryCheckEvery:
		if s.unchecked = 0; usage.HeapExceeds(s.maxMemory) {
			s.stop(report.MemoryLimit)
		}
	}
	return s.reason == ""
}

func (s *simulation) stop(reason report.Reason) {
	for _, set := range s.sets {
		set.Stop()
	}
	s.load.stop(s.now)
	s.reason = reason
}

func (s *simulation) inParallel(do func(*set)) {
	var (
		next    atomic.Int64
		helpers sync.WaitGroup
	)
	work := func() {
		for i := next.Add(1); i <= int64(len(s.sets)); i = next.Add(1) {
			do(s.sets[len(s.sets)-int(i)]) // a scenario's slow subscriber tends to come last
		}
	}
	for range min(runtime.GOMAXPROCS(0), len(s.sets)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}
