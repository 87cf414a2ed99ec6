package live

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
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

// Saturation keeps one worker from ever running out of events. It is a closed loop: the
// handler makes room for each page that is published.
type Saturation struct {
	Events     int    // that come between Begin and End
	Work       func() // the handler
	Begin, End func() // called by the worker
	UserBus    bool   // a bus.Bus of one channel, in place of the built-in one
	Bare       bool   // the control; otherwise it is a whole Run, and its books must balance

	total, handled int
	room           chan struct{}
}

// Run returns when every event has been handled.
func (s Saturation) Run(ctx context.Context) error {
	plan, err := saturationPlan(s.Events + 2*margin)
	if err != nil {
		return err
	}
	s.total, s.room = int(plan.Events), make(chan struct{}, pagesAhead)
	if s.Bare {
		return cmp.Or(s.runBare(ctx, plan), ctx.Err())
	}
	return cmp.Or(s.runWhole(ctx, plan), ctx.Err())
}

func (s *Saturation) runWhole(ctx context.Context, plan *schedule.Plan) error {
	hosting := Hosting{Log: schedule.NewLog(plan, 2), Subscribers: []int{0}, Observer: books.Unobserved{}, Handlers: map[int]Handler{0: s.handle}}
	channel := new(channelBus)
	if s.UserBus {
		hosting.Bus = channel
	}
	local, err := NewLocal(ctx, hosting)
	if err != nil {
		return err
	}
	r := Run(ctx, Config{Local: local, CloseBus: channel.Close, feed: func(ctx context.Context, p *publisher) {
		s.feed(ctx, p.reader, func(page []schedule.Message) {
			if !s.UserBus {
				p.publishMany(p.clock.now(), page)
				return
			}
			for _, m := range page {
				p.publishOne(ctx, 0, p.clock.now(), m)
			}
		})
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

func (s *Saturation) feed(ctx context.Context, reader *schedule.Reader, publish func([]schedule.Message)) {
	// The end of the one phase is bookkeeping that a run does once, not per delivery.
	interrupt.Sleep(ctx, 2*phaseLength)
	for page := reader.Peek(); len(page) > 0 && s.claim(ctx); page = reader.Peek() {
		publish(page)
		reader.Skip(len(page))
	}
}

func (s *Saturation) claim(ctx context.Context) bool {
	select {
	case s.room <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Saturation) handle(context.Context, []bus.Event) error {
	s.Work()
	switch s.handled++; s.handled {
	case margin:
		s.Begin()
	case margin + s.Events:
		s.End()
	}
	if s.handled%schedule.PageSize == 0 || s.handled == s.total {
		<-s.room
	}
	return nil
}

// channelBus is the least that a user's bus can be, for one subscriber.
type channelBus struct {
	events chan bus.Event
	reader sync.WaitGroup
}

func (b *channelBus) Subscribe(_ context.Context, s bus.Subscriber) error {
	b.events = make(chan bus.Event, margin)
	b.reader.Go(func() {
		for e := range b.events {
			s.Deliver(e)
		}
	})
	return nil
}

func (b *channelBus) Publish(_ context.Context, e bus.Event) error {
	b.events <- e
	return nil
}

func (b *channelBus) Close() error {
	if b.events != nil {
		close(b.events)
	}
	b.reader.Wait()
	return nil
}
