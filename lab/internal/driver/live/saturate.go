package live

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// pagesAhead is how far the publisher may lead the handler: enough that the
	// worker never waits, and so little that memory is steady.
	pagesAhead = 2
	// margin is the events before and after those that are timed, so that the
	// pipeline is as full at the last of them as at the first.
	margin = (pagesAhead + 1) * schedule.PageSize

	phaseLength = time.Millisecond
)

// Usage is what some deliveries took.
type Usage struct {
	Elapsed     time.Duration
	Allocations uint64 // by the whole process
}

// Saturate keeps one worker from ever running out of events, and measures so many of
// its deliveries. Unless it is bare, this is a whole Run, and its books must balance.
func Saturate(ctx context.Context, events int, work func(), bare bool) (Usage, error) {
	plan, err := saturationPlan(events + 2*margin)
	if err != nil {
		return Usage{}, err
	}
	s := &saturation{work: work, timed: events, total: int(plan.Events), bare: bare, room: make(chan struct{}, pagesAhead)}
	readers := 2
	if bare {
		readers = 1 // there is no ledger
	}
	local, err := NewLocal(ctx, Hosting{
		Log: schedule.NewLog(plan, readers), Members: []int{0}, Observer: deaf{},
		Handlers: map[int]Handler{0: s.handle}, Bare: bare,
	})
	if err != nil {
		return Usage{}, err
	}
	if bare {
		s.runBare(ctx, local)
	} else if r := Run(ctx, Config{Local: local, CloseBus: func() error { return nil }, feed: s.feed}); ctx.Err() == nil {
		if booked := r.Total.Subscribers[plan.Members[0].Name].Completed; booked != int64(s.total) {
			return Usage{}, fmt.Errorf("the ledger has %d of %d events as completed (ending: %s)", booked, s.total, r.Ending.Reason)
		}
	}
	if ctx.Err() != nil {
		return Usage{}, ctx.Err()
	}
	return s.used, nil
}

// saturationPlan has the reference profile's mix of classes, all due at once. Its
// window is short so that a short round pays for closing some.
func saturationPlan(events int) (*schedule.Plan, error) {
	s, err := scenario.Scenario{
		Name: "saturation", Window: 25 * time.Millisecond, Drain: new(10 * time.Minute),
		Classes: []scenario.Class{
			{Name: "dashboard", Kind: scenario.State, Share: 80, Keys: 2000},
			{Name: "hint", Kind: scenario.Hint, Share: 15, Keys: 500},
			{Name: "command", Kind: scenario.Command, Share: 5},
		},
		Subscribers: []scenario.Subscriber{{Name: "saturated"}},
		Phases:      []scenario.Phase{{Name: "load", Duration: phaseLength, Burst: events}},
	}.Resolve()
	if err != nil {
		return nil, err
	}
	return schedule.NewPlan(s), nil
}

// saturation is a closed loop: the handler makes room for each page that is published.
type saturation struct {
	work         func()
	timed, total int
	bare         bool
	room         chan struct{}

	handled int
	began   time.Time
	used    Usage
}

func (s *saturation) feed(ctx context.Context, p *publisher) {
	// The end of the one phase is bookkeeping that a run does once, not per delivery.
	sleep(ctx, time.NewTimer(never), 2*phaseLength)
	for page := p.reader.Peek(); len(page) > 0 && s.claim(ctx); page = p.reader.Peek() {
		if s.bare {
			p.builtIn.Publish(page...)
		} else {
			p.publishMany(p.clock.now(), page)
		}
		p.reader.Skip(len(page))
	}
}

func (s *saturation) claim(ctx context.Context) bool {
	select {
	case s.room <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *saturation) handle(context.Context, []bus.Event) error {
	s.work()
	switch s.handled++; s.handled {
	case margin:
		s.used.Allocations, s.began = allocations(), time.Now()
	case margin + s.timed:
		s.used = Usage{Elapsed: time.Since(s.began), Allocations: allocations() - s.used.Allocations}
	}
	if s.handled%schedule.PageSize == 0 || s.handled == s.total {
		<-s.room
	}
	return nil
}

// runBare is Run without what needs a ledger: the watchdog and the report.
func (s *saturation) runBare(ctx context.Context, l *Local) {
	s.feed(ctx, newPublisher(l, &l.clock))
	for range pagesAhead {
		s.claim(ctx)
	}
	h := l.hosts[0]
	l.stopRunning()
	l.stopStore()
	l.running.Wait()
	h.do(func(time.Duration) { h.stop() })
	h.workers.group.Wait()
	h.timer.Stop()
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

type deaf struct{}

func (deaf) PhaseStarted(int)                                    {}
func (deaf) WindowClosed(string, schedule.Window, report.Sample) {}
func (deaf) AlertRaised(report.Alert)                            {}
func (deaf) ModeChanged(report.Transition)                       {}
