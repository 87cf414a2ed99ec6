// Package sim drives subscriptions on a simulated clock, in one goroutine. Each
// has its own timeline, with a fixed order for ties, so a scenario gives
// the same report on every machine.
package sim

import (
	"context"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/record"
	"github.com/pressurelab/pressurelab/lab/internal/driver/usage"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
)

const (
	// memoryCheckEvery is the fewest deliveries between looks at the heap.
	memoryCheckEvery = 1 << 16

	// A stretch is long enough to repay warming the cache for a subscription, and short
	// enough that an interrupt or a memory limit is soon noticed.
	stretchEvents     = 1 << 15
	stretchDeliveries = 1 << 20
)

// hosted is a subscription on a timeline of its own.
type hosted struct {
	*subscription.Subscription
	line    timeline.Timeline
	holding bool // the publisher
}

func (h *hosted) Release() { h.holding = false }

func (h *hosted) deliver(now time.Duration, m schedule.Message) {
	h.line.CatchUp(now)
	h.holding = true
	h.holding = h.Arrive(m, h) && h.holding
	h.line.Advance(now)
}

type simulation struct {
	plan      *schedule.Plan
	observer  subscription.Observer
	maxMemory int64
	publisher *record.Publisher

	subscriptions  []*hosted
	free, blocking []*hosted

	now       time.Duration
	window    schedule.Window
	unchecked int
	reason    report.Reason // why it stopped, once it has
}

// Run simulates a plan. A maxMemory of zero is no limit.
func Run(ctx context.Context, plan *schedule.Plan, observer subscription.Observer, maxMemory int64) (*report.Report, error) {
	log := schedule.NewLog(plan, len(plan.Subscribers)+1)
	s := &simulation{
		plan: plan, observer: observer, maxMemory: maxMemory,
		publisher: record.NewPublisher(plan), window: plan.After(schedule.Window{}),
	}
	for member := range plan.Subscribers {
		st, err := new(hosted), error(nil)
		st.Subscription, err = subscription.New(subscription.Config{Log: log, Subscriber: member, Line: &st.line, Observer: observer})
		if err != nil {
			return nil, err
		}
		if s.subscriptions = append(s.subscriptions, st); st.CanBlock() {
			s.blocking = append(s.blocking, st)
		} else {
			s.free = append(s.free, st)
		}
	}

	observer.PhaseStarted(0)
	s.publish(ctx, log.NewReader())
	s.drain(ctx)

	run := record.Run{Clock: report.Sim, Reason: s.reason, End: s.now, Publisher: s.publisher}
	for _, st := range s.subscriptions {
		run.Results = append(run.Results, st.Close(s.publisher.Closing(s.now)))
	}
	return run.Report(), nil
}

func (s *simulation) publish(ctx context.Context, reader *schedule.Reader) {
	var stretch []schedule.Message
	for next := reader.Peek(); len(next) > 0 && s.running(ctx); next = reader.Peek() {
		s.moveTo(max(s.now, next[0].Due))
		if len(s.blocking) > 0 {
			s.publishOne(next[0])
			reader.Skip(1)
			s.unchecked += len(s.subscriptions)
			continue
		}
		stretch = s.readStretch(reader, stretch[:0])
		s.publishMany(stretch)
		s.unchecked += len(stretch) * len(s.subscriptions)
	}
}

// readStretch takes the next messages of the current phase.
func (s *simulation) readStretch(reader *schedule.Reader, stretch []schedule.Message) []schedule.Message {
	most, end := min(stretchEvents, stretchDeliveries/len(s.subscriptions)), s.plan.Phases[s.window.Phase].End
	for next := reader.Peek(); len(next) > 0 && next[0].Due < end && len(stretch) < most; next = reader.Peek() {
		stretch = append(stretch, next[0])
		reader.Skip(1)
	}
	return stretch
}

// publishMany lets one subscription at a time live through a stretch of the load. That
// keeps its books in the cache, and is exact because no subscription can affect another.
func (s *simulation) publishMany(messages []schedule.Message) {
	for _, st := range s.subscriptions {
		for _, m := range messages {
			st.deliver(m.Due, m)
		}
	}
	for _, m := range messages {
		s.publisher.Published(m, m.Due, m.Due)
	}
	s.now = messages[len(messages)-1].Due
}

func (s *simulation) publishOne(m schedule.Message) {
	began := s.now
	for _, st := range s.free {
		st.deliver(s.now, m)
	}
	for _, st := range s.blocking {
		for st.deliver(s.now, m); st.holding; {
			if next := st.line.Next(); next > s.plan.Deadline {
				s.stop(s.plan.Deadline, report.DrainExpired)
			} else {
				s.moveTo(next)
				st.line.CatchUp(next)
			}
		}
	}
	s.publisher.Published(m, began, s.now)
}

func (s *simulation) drain(ctx context.Context) {
	for s.running(ctx) {
		horizon := min(s.window.End, s.plan.Deadline)
		if s.now >= s.plan.Length {
			if idleAt, idle := s.workUntil(horizon); idle {
				s.stop(idleAt, report.Finished)
				return
			}
			if horizon == s.plan.Deadline {
				s.stop(horizon, report.DrainExpired)
				return
			}
		}
		s.moveTo(horizon)
	}
}

// workUntil runs each subscription until it is idle, but not past a horizon.
func (s *simulation) workUntil(horizon time.Duration) (last time.Duration, allIdle bool) {
	last, allIdle = s.now, true
	for _, st := range s.subscriptions {
		for !st.Idle() && st.line.Next() <= horizon {
			last = max(last, st.line.Next())
			st.line.CatchUp(st.line.Next())
		}
		allIdle = allIdle && st.Idle()
	}
	return last, allIdle
}

func (s *simulation) running(ctx context.Context) bool {
	switch {
	case s.reason != "":
	case ctx.Err() != nil:
		s.stop(s.now, report.Interrupted)
	case s.unchecked >= memoryCheckEvery:
		if s.unchecked = 0; usage.HeapExceeds(s.maxMemory) {
			s.stop(s.now, report.MemoryLimit)
		}
	}
	return s.reason == ""
}

func (s *simulation) stop(at time.Duration, reason report.Reason) {
	s.moveTo(at)
	for _, st := range s.subscriptions {
		st.line.CatchUp(at)
		st.line.Stop()
		st.Stop()
	}
	s.reason = reason
}

// moveTo sets the clock. Subscriptions may lag behind it, but none by a window's end, so
// that an observer has heard all of one phase before the next begins.
func (s *simulation) moveTo(now time.Duration) {
	for s.window.End <= now {
		for _, st := range s.subscriptions {
			st.line.CatchUp(s.window.End)
		}
		s.window = subscription.PassWindow(s.plan, s.window, s.observer)
	}
	s.now = now
}
