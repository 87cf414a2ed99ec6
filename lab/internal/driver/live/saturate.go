package live

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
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
	s := &saturation{work: work, timed: events, total: int(plan.Events), room: make(chan struct{}, pagesAhead)}
	run := s.runWhole
	if bare {
		run = s.runBare
	}
	if err := cmp.Or(run(ctx, plan), ctx.Err()); err != nil {
		return Usage{}, err
	}
	return s.used, nil
}

func (s *saturation) runWhole(ctx context.Context, plan *schedule.Plan) error {
	local, err := NewLocal(ctx, Hosting{
		Log: schedule.NewLog(plan, 2), Subscribers: []int{0}, Observer: books.Unobserved{}, Handlers: map[int]Handler{0: s.handle},
	})
	if err != nil {
		return err
	}
	r := Run(ctx, Config{Local: local, CloseBus: func() error { return nil }, feed: func(ctx context.Context, p *publisher) {
		s.feed(ctx, p.reader, func(page []schedule.Message) { p.publishMany(p.clock.now(), page) })
	}})
	if booked := r.Total.Subscribers[plan.Subscribers[0].Name].Completed; booked != int64(s.total) && ctx.Err() == nil {
		return fmt.Errorf("the ledger has %d of %d events as completed (ending: %s)", booked, s.total, r.Ending.Reason)
	}
	return nil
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
	room         chan struct{}

	handled int
	began   time.Time
	used    Usage
}

func (s *saturation) feed(ctx context.Context, reader *schedule.Reader, publish func([]schedule.Message)) {
	// The end of the one phase is bookkeeping that a run does once, not per delivery.
	sleep(ctx, time.NewTimer(never), 2*phaseLength)
	for page := reader.Peek(); len(page) > 0 && s.claim(ctx); page = reader.Peek() {
		publish(page)
		reader.Skip(len(page))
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

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}
