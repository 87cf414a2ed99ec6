// Package sim drives stations on a simulated clock, in one goroutine. Each station
// has its own heap of things to do, with a fixed order for ties, so a scenario gives
// the same report on every machine.
package sim

import (
	"context"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/record"
	"github.com/pressurelab/pressurelab/lab/internal/driver/usage"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/station"
	"github.com/pressurelab/pressurelab/lab/report"
)

const (
	// memoryCheckEvery is the fewest deliveries between looks at the heap.
	memoryCheckEvery = 1 << 16

	// A stretch is long enough to repay warming the cache for a station, and short
	// enough that an interrupt or a memory limit is soon noticed.
	stretchEvents     = 1 << 15
	stretchDeliveries = 1 << 20
)

type simulation struct {
	plan      *schedule.Plan
	observer  station.Observer
	maxMemory int64
	publisher *record.Publisher

	stations       []*station.Station
	free, blocking []*station.Station

	now       time.Duration
	window    schedule.Window
	unchecked int
	reason    report.Reason // why it stopped, once it has
}

// Run simulates a plan. A maxMemory of zero is no limit.
func Run(ctx context.Context, plan *schedule.Plan, observer station.Observer, maxMemory int64) (*report.Report, error) {
	log := schedule.NewLog(plan, len(plan.Members)+1)
	s := &simulation{
		plan: plan, observer: observer, maxMemory: maxMemory,
		publisher: record.NewPublisher(plan), window: plan.After(schedule.Window{}),
	}
	for member := range plan.Members {
		st, err := station.New(station.Config{Log: log, Member: member, Observer: observer})
		if err != nil {
			return nil, err
		}
		if s.stations = append(s.stations, st); st.CanBlock() {
			s.blocking = append(s.blocking, st)
		} else {
			s.free = append(s.free, st)
		}
	}

	observer.PhaseStarted(0)
	s.publish(ctx, log.NewReader())
	s.drain(ctx)

	run := record.Run{Clock: report.Sim, Reason: s.reason, End: s.now, Publisher: s.publisher}
	for _, st := range s.stations {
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
			s.unchecked += len(s.stations)
			continue
		}
		stretch = s.readStretch(reader, stretch[:0])
		s.publishMany(stretch)
		s.unchecked += len(stretch) * len(s.stations)
	}
}

// readStretch takes the next messages of the current phase.
func (s *simulation) readStretch(reader *schedule.Reader, stretch []schedule.Message) []schedule.Message {
	most, end := min(stretchEvents, stretchDeliveries/len(s.stations)), s.plan.Phases[s.window.Phase].End
	for next := reader.Peek(); len(next) > 0 && next[0].Due < end && len(stretch) < most; next = reader.Peek() {
		stretch = append(stretch, next[0])
		reader.Skip(1)
	}
	return stretch
}

// publishMany lets one station at a time live through a stretch of the load. That
// keeps its books in the cache, and is exact because no station can affect another.
func (s *simulation) publishMany(messages []schedule.Message) {
	for _, st := range s.stations {
		for _, m := range messages {
			deliver(st, m.Due, m)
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
		deliver(st, s.now, m)
	}
	for _, st := range s.blocking {
		for deliver(st, s.now, m); st.Blocked() > 0; {
			if next := st.Next(); next > s.plan.Deadline {
				s.stop(s.plan.Deadline, report.DrainExpired)
			} else {
				s.moveTo(next)
				catchUp(st, next)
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

// workUntil runs each station until it is idle, but not past a horizon.
func (s *simulation) workUntil(horizon time.Duration) (last time.Duration, allIdle bool) {
	last, allIdle = s.now, true
	for _, st := range s.stations {
		for !st.Idle() && st.Next() <= horizon {
			last = max(last, st.Next())
			st.Advance(st.Next())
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
	for _, st := range s.stations {
		catchUp(st, at)
		st.Stop()
	}
	s.reason = reason
}

// moveTo sets the clock. Stations may lag behind it, but none by a window's end, so
// that an observer has heard all of one phase before the next begins.
func (s *simulation) moveTo(now time.Duration) {
	for s.window.End <= now {
		for _, st := range s.stations {
			catchUp(st, s.window.End)
		}
		s.window = station.PassWindow(s.plan, s.window, s.observer)
	}
	s.now = now
}

func deliver(st *station.Station, now time.Duration, m schedule.Message) {
	catchUp(st, now)
	st.Arrive(now, m)
}

// catchUp stops at each of a station's own instants, so that nothing is seen late.
func catchUp(st *station.Station, now time.Duration) {
	for next := st.Next(); next <= now; next = st.Next() {
		st.Advance(next)
	}
}
