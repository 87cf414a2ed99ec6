// Package sim drives subscriptions on a simulated clock. Each set that can affect one
// another has its own timeline, with a fixed order for ties, so a scenario gives the
// same report on every machine and any number of cores.
package sim

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/driver/record"
	"github.com/pressurelab/pressurelab/lab/internal/driver/usage"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/report"
)

// The load is published a stretch at a time. A stretch is long enough to repay warming the
// cache for a set. The load may be some way ahead of the slowest set, so that a busy patch
// for one holds up no other, but not so far that an interrupt or a memory limit is heeded late.
const (
	stretchEvents     = 1 << 13
	stretchDeliveries = 1 << 20
	stretchWindows    = 64
	stretchSamples    = 1 << 14
	mostAhead         = 16 // stretches

	// memoryCheckEvery is the fewest deliveries between looks at the heap.
	memoryCheckEvery = 1 << 16
)

type simulation struct {
	plan      *schedule.Plan
	observer  subscription.Observer
	maxMemory int64

	load *load
	sets []*set // the load's front first, if it has one
	crew crew

	now       time.Duration // for the load
	ahead     deque.Deque[*stretch]
	window    schedule.Window // for the observer
	unchecked int
	reason    report.Reason // why it stopped, once it has
}

// stretch is some of the load, and what the sets have to tell of it.
type stretch struct {
	sendings []sending
	until    time.Duration
	news     []news // by set
	lived    *sync.WaitGroup
}

// Run simulates a plan. A maxMemory of zero is no limit.
func Run(ctx context.Context, plan *schedule.Plan, observer subscription.Observer, maxMemory int64) (*report.Report, error) {
	s := &simulation{plan: plan, observer: observer, maxMemory: maxMemory, window: plan.After(schedule.Window{})}
	log, err := s.openSets()
	if err != nil {
		return nil, err
	}
	s.load = newLoad(log, s.sets[0])
	s.crew.hire(s.sets)
	defer s.crew.dismiss()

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

	run := record.Run{Clock: report.Sim, Reason: s.reason, Behind: behind, End: s.now, Publisher: s.load.meters, Results: make([]subscription.Result, len(plan.Subscribers))}
	closing := s.load.meters.Closing(s.now, s.reason)
	s.crew.start(func(_ int, set *set) { set.close(closing, run.Results) }).Wait()
	for _, set := range s.sets {
		set.news.tell(observer, set.names)
	}
	return run.Report(), nil
}

// horizon is as far as the next stretch may go. None crosses the end of a phase, so
// that an observer has heard all of one before the next begins.
func (s *simulation) horizon() time.Duration {
	end := s.plan.Deadline
	if i := sort.Search(len(s.plan.Phases), func(i int) bool { return s.plan.Phases[i].End > s.now }); i < len(s.plan.Phases) {
		end = s.plan.Phases[i].End
	}
	windows := min(stretchWindows, 1+stretchSamples/len(s.sets))
	return min(end, s.now+time.Duration(windows)*s.plan.Scenario.Window)
}

func (s *simulation) publish() {
	events, next := min(stretchEvents, stretchDeliveries/len(s.sets)), new(stretch)
	if s.ahead.Len() >= min(mostAhead, stretchDeliveries/(events*len(s.sets))) {
		next = s.announce()
	}
	next.sendings, next.until = s.load.advance(next.sendings[:0], s.now, s.horizon(), events)
	s.unchecked += (1 + len(next.sendings)) * len(s.sets)
	s.liveThrough(next)
	if s.now == s.plan.Deadline && s.load.blocked() {
		s.stop(report.DrainExpired)
	}
}

// drain runs each set until it is idle, and then all of them as far as the last.
func (s *simulation) drain() {
	horizon, last := s.horizon(), s.now
	s.crew.start(func(_ int, set *set) { set.work(horizon) }).Wait()
	for _, set := range s.sets {
		last = max(last, set.line.Now)
	}
	s.load.catchUp(last)
	s.liveThrough(&stretch{until: last})
	s.meet()
	switch {
	case !slices.ContainsFunc(s.sets, func(set *set) bool { return !set.Idle() }):
		s.stop(report.Finished)
	case s.now == s.plan.Deadline:
		s.stop(report.DrainExpired)
	}
}

// liveThrough starts the sets on a stretch. The front has had it already, and goes on to the next.
func (s *simulation) liveThrough(st *stretch) {
	if st.news == nil {
		st.news = make([]news, len(s.sets))
	}
	if front := s.load.front; front != nil {
		st.news[0], front.news = front.news, st.news[0]
	}
	st.lived = s.crew.start(func(i int, set *set) {
		if !set.front {
			set.live(st.sendings, st.until)
			st.news[i], set.news = set.news, st.news[i]
		}
	})
	s.now = st.until
	s.ahead.PushBack(st)
}

// announce tells the observer of the oldest stretch, once every set is through it.
func (s *simulation) announce() *stretch {
	st := s.ahead.PopFront()
	st.lived.Wait()
	for i, set := range s.sets {
		st.news[i].tell(s.observer, set.names)
	}
	for s.window.End <= st.until {
		s.window = subscription.PassWindow(s.plan, s.window, s.observer)
	}
	return st
}

// meet waits until every set is as far as the load.
func (s *simulation) meet() {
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

// halt cuts short the sets that have more to do in a stretch than an interrupt can wait for.
func (s *simulation) halt() {
	for _, set := range s.sets {
		set.line.Halt()
	}
}

func (s *simulation) stop(reason report.Reason) {
	s.meet()
	for _, set := range s.sets {
		set.Stop()
	}
	s.load.stop(s.now)
	s.reason = reason
}
