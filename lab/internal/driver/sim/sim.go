// Package sim drives subscriptions on a simulated clock. Each set that can affect one
// another has its own timeline, with a fixed order for ties, so a scenario gives the
// same report on every machine and any number of cores.
package sim

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/driver/record"
	"github.com/pressurelab/pressurelab/lab/internal/driver/usage"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// The load is published an interval at a time. An interval is long enough to repay warming the
// cache for a set. The load may be some way ahead of the slowest set, so that a busy patch
// for one holds up no other, but not so far that an interrupt or a memory limit is heeded late.
const (
	intervalEvents     = 1 << 13
	intervalDeliveries = 1 << 20
	intervalWindows    = 64
	intervalSamples    = 1 << 14
	mostAhead          = 16 // intervals

	// memoryCheckEvery is the fewest deliveries between looks at the heap.
	memoryCheckEvery = 1 << 16

	// sharesPerCore leaves the scheduler enough goroutines to even out sets of unequal cost.
	sharesPerCore = 4
)

type simulation struct {
	plan      *schedule.Plan
	observer  books.Observer
	maxMemory int64

	load  *load
	sets  []*set          // the blocking one first, if there is one
	turns []chan struct{} // by share of the sets: closed when its latest job is done

	now       time.Duration // for the load
	ahead     deque.Deque[*interval]
	window    schedule.Window // for the observer
	unchecked int
	reason    report.Reason // why it stopped, once it has
}

// interval is some of the load, and what the sets have to tell of it.
type interval struct {
	sendings []sending
	until    time.Duration
	notices  []notices // by set
	done     *sync.WaitGroup
}

// Run simulates a plan. A maxMemory of zero is no limit.
func Run(ctx context.Context, plan *schedule.Plan, observer books.Observer, maxMemory int64) (*report.Report, error) {
	s := &simulation{plan: plan, observer: observer, maxMemory: maxMemory, window: plan.After(schedule.Window{})}
	log, err := s.openSets()
	if err != nil {
		return nil, err
	}
	s.load = newLoad(log, s.sets[0])
	s.turns = make([]chan struct{}, min(len(s.sets), sharesPerCore*runtime.GOMAXPROCS(0)))

	halted := interrupt.After(ctx, interrupt.Halt, s.halt)
	observer.PhaseStarted(0)
	for s.running(ctx) {
		if s.load.finished() && s.now >= plan.Length {
			s.drain()
		} else {
			s.publish()
		}
	}
	behind := halted()
	if behind {
		s.reason = report.Interrupted
	}

	run := record.Run{Clock: report.Sim, Reason: s.reason, Behind: behind, End: s.now, Publisher: s.load.meters, Results: make([]books.Result, len(plan.Subscribers))}
	closing := s.load.meters.Closing(s.now, s.reason)
	s.start(func(_ int, set *set) { set.close(closing, run.Results) }).Wait()
	for _, set := range s.sets {
		set.notices.tell(observer, set.names)
	}
	return run.Report(), nil
}

// start has something done to every set, after all that was started before. No share of
// the sets waits for another.
func (s *simulation) start(do func(index int, set *set)) (done *sync.WaitGroup) {
	done = new(sync.WaitGroup)
	for share, before := range s.turns {
		turn := make(chan struct{})
		s.turns[share] = turn
		done.Go(func() {
			if before != nil {
				<-before
			}
			for i := share; i < len(s.sets); i += len(s.turns) {
				do(i, s.sets[i])
			}
			close(turn)
		})
	}
	return done
}

// horizon is as far as the next interval may go. None crosses the end of a phase, so
// that an observer has heard all of one before the next begins.
func (s *simulation) horizon() time.Duration {
	end := s.plan.Deadline
	if i := s.plan.PhaseAt(s.now); i < len(s.plan.Phases) {
		end = s.plan.Phases[i].End
	}
	windows := min(intervalWindows, 1+intervalSamples/len(s.sets))
	return min(end, s.now+time.Duration(windows)*s.plan.Scenario.Window)
}

func (s *simulation) publish() {
	events, next := min(intervalEvents, intervalDeliveries/len(s.sets)), new(interval)
	if s.ahead.Len() >= min(mostAhead, intervalDeliveries/(events*len(s.sets))) {
		next = s.announce()
	}
	next.sendings, next.until = s.load.advance(next.sendings[:0], s.now, s.horizon(), events)
	s.unchecked += (1 + len(next.sendings)) * len(s.sets)
	s.simulate(next)
	if s.now == s.plan.Deadline && s.load.blocked() {
		s.stop(report.DrainExpired)
	}
}

// drain runs each set until it is idle, and then all of them as far as the last.
func (s *simulation) drain() {
	horizon := s.horizon()
	s.start(func(_ int, set *set) { set.work(horizon) }).Wait()
	last := max(s.now, list.Max(s.sets, func(set *set) time.Duration { return set.line.Now }))
	s.load.catchUp(last)
	s.simulate(&interval{until: last})
	s.synchronise()
	switch {
	case !slices.ContainsFunc(s.sets, func(set *set) bool { return !set.Idle() }):
		s.stop(report.Finished)
	case s.now == s.plan.Deadline:
		s.stop(report.DrainExpired)
	}
}

// simulate starts the sets on an interval. The blocking set has had it already, and goes on to the next.
func (s *simulation) simulate(st *interval) {
	if st.notices == nil {
		st.notices = make([]notices, len(s.sets))
	}
	if blocking := s.load.blocking; blocking != nil {
		st.notices[0], blocking.notices = blocking.notices, st.notices[0]
	}
	st.done = s.start(func(i int, set *set) {
		if !set.blocking {
			set.run(st.sendings, st.until)
			st.notices[i], set.notices = set.notices, st.notices[i]
		}
	})
	s.now = st.until
	s.ahead.PushBack(st)
}

// announce tells the observer of the oldest interval, once every set is through it.
func (s *simulation) announce() *interval {
	st := s.ahead.PopFront()
	st.done.Wait()
	for i, set := range s.sets {
		st.notices[i].tell(s.observer, set.names)
	}
	for s.window.End <= st.until {
		s.window = books.PassWindow(s.plan, s.window, s.observer)
	}
	return st
}

// synchronise waits until every set is as far as the load.
func (s *simulation) synchronise() {
	for s.ahead.Len() > 0 {
		s.announce()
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

// halt cuts short the sets that have more to do in an interval than an interrupt can wait for.
func (s *simulation) halt() {
	for _, set := range s.sets {
		set.line.Halt()
	}
}

func (s *simulation) stop(reason report.Reason) {
	s.synchronise()
	for _, set := range s.sets {
		set.Stop()
	}
	s.load.stop(s.now)
	s.reason = reason
}
