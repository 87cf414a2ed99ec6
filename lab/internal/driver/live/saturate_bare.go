package live

import (
	"context"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// runBare is the control of the overhead benchmark: the same bus, host, member and
// worker as a run has, with no subscription, and so no books and no clock.
func (s *Saturation) runBare(ctx context.Context, plan *schedule.Plan) (err error) {
	h, owner, envelopes, channel := newHost(new(clock)), new(bareOwner), schedule.NewEnvelopes(plan), new(channelBus)
	w := newWorkers(h, s.handle, envelopes)
	owner.member, err = member.New(member.Config{Plan: plan, Line: &h.line, Owner: owner, Books: owner, Equipment: member.Equipment{Calls: &w.calls}})
	if err != nil {
		return err
	}
	owner.member.Apply(member.SettingsOf(plan, 0, 0))
	h.arrive = owner.arrive
	running, stop := context.WithCancel(ctx)
	var host sync.WaitGroup
	host.Go(func() { h.run(running) })
	w.start(1, func(life func(context.Context)) func() { return func() { life(running) } })

	publish := func(page []schedule.Message) { h.inbox.Push(page...) }
	if s.UserBus {
		publish = owner.subscribe(running, h, channel, envelopes)
	}
	s.feed(ctx, schedule.NewLog(plan, 1).NewReader(), publish)
	for range pagesAhead {
		s.claim(ctx)
	}
	err = channel.Close()
	stop()
	host.Wait()
	h.do(h.stop)
	w.group.Wait()
	h.timer.Stop()
	return err
}

// bareOwner keeps its member at work, and follows nothing.
type bareOwner struct {
	member.Books // nil, for what a member without faults, retries or a store never calls
	member       *member.Member
	caller       chan struct{} // nil on the built-in bus
	arriving     lease.Lease
}

// subscribe keeps the bus in Deliver until its event has been handled, as a run does. With
// no ledger to look an ID up in, it keeps the messages that are on their way.
func (o *bareOwner) subscribe(ctx context.Context, h *host, to *channelBus, envelopes *schedule.Envelopes) (publish func([]schedule.Message)) {
	sent := make([]schedule.Message, margin)
	o.caller = make(chan struct{}, 1)
	_ = to.Subscribe(ctx, bus.Subscriber{Deliver: func(e bus.Event) { // neither this nor Publish fails
		h.do(func() { o.arrive(sent[e.ID%margin:][:1]) })
		<-o.caller
	}})
	return func(page []schedule.Message) {
		for _, m := range page {
			sent[m.ID%margin] = m
			_ = to.Publish(ctx, envelopes.Event(m))
		}
	}
}

func (o *bareOwner) arrive(messages []schedule.Message) {
	for _, o.arriving.Message = range messages {
		o.member.Offer(&o.arriving)
	}
	o.Wake()
}

func (o *bareOwner) Settle(*lease.Lease, lease.Ending) {
	if o.caller != nil {
		o.caller <- struct{}{}
	}
}

func (o *bareOwner) Wake()                                    { o.member.Work() }
func (*bareOwner) Repeats(int) bool                           { return false }
func (*bareOwner) Taken(l *lease.Lease) (time.Duration, bool) { return l.Due, true }
func (*bareOwner) Began(*lease.Lease, bool)                   {}
func (*bareOwner) Handled(time.Duration, int)                 {}
func (*bareOwner) StoodStill(time.Duration)                   {}
