package live

import (
	"context"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// runBare is the control of the overhead benchmark: the same bus, host, member and
// worker as a run has, with no subscription, and so no ledger, no meters and no clock.
func (s *saturation) runBare(ctx context.Context, plan *schedule.Plan) (err error) {
	h, owner := newHost(new(clock)), new(bareOwner)
	w := newWorkers(h, s.handle, schedule.NewEnvelopes(plan))
	if owner.member, err = member.New(member.Config{Plan: plan, Line: &h.line, Owner: owner, Calls: &w.calls}); err != nil {
		return err
	}
	h.arrive = owner.arrive
	running, stop := context.WithCancel(ctx)
	var host sync.WaitGroup
	host.Go(func() { h.run(running) })
	w.start(1, func(life func(context.Context)) func() { return func() { life(running) } })

	s.feed(ctx, schedule.NewLog(plan, 1).NewReader(), func(page []schedule.Message) { h.inbox.Push(page...) })
	for range pagesAhead {
		s.claim(ctx)
	}
	stop()
	host.Wait()
	h.do(h.stop)
	w.group.Wait()
	h.timer.Stop()
	return nil
}

// bareOwner keeps its member at work, and follows nothing.
type bareOwner struct {
	member.Owner // nil, for what a member without faults, retries or a store never calls
	member       *member.Member
}

func (o *bareOwner) arrive(messages []schedule.Message) {
	for _, m := range messages {
		o.member.Offer(&member.Lease{Message: m})
	}
	o.Wake()
}

func (o *bareOwner) Wake() {
	for o.member.Work() {
	}
}

func (*bareOwner) Taken(l *member.Lease) (time.Duration, bool) { return l.Due, true }
func (*bareOwner) Began(*member.Lease, bool)                   {}
func (*bareOwner) Handled(time.Duration, int)                  {}
func (*bareOwner) StoodStill(time.Duration)                    {}
func (*bareOwner) Settle(*member.Lease, member.Ending)         {}
func (*bareOwner) CarriedOn(*member.Lease)                     {}

func (*bareOwner) Completed(*member.Lease, time.Duration, time.Duration) bool { return true }
