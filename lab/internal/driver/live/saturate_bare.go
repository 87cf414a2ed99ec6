package live

import (
	"context"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// runBare is the control of the overhead benchmark: the same bus, host, member and
// worker as a run has, with no subscription, and so no ledger, no meters and no clock.
func (s *saturation) runBare(ctx context.Context, plan *schedule.Plan) (err error) {
	h, owner := newHost(new(clock)), new(bareOwner)
	w := newWorkers(h, s.handle, schedule.NewEnvelopes(plan))
	if owner.member, err = member.New(member.Config{Plan: plan, Line: &h.line, Owner: owner, Books: owner, Equipment: member.Equipment{Calls: &w.calls}}); err != nil {
		return err
	}
	owner.member.Apply(member.SettingsOf(plan, 0, 0))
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
	member.Books // nil, for what a member without faults, retries or a store never calls
	member       *member.Member
}

func (o *bareOwner) arrive(messages []schedule.Message) {
	for _, m := range messages {
		o.member.Offer(&lease.Lease{Message: m})
	}
	o.Wake()
}

func (o *bareOwner) Wake()                                    { o.member.Work() }
func (*bareOwner) Settle(*lease.Lease, lease.Ending)          {}
func (*bareOwner) Repeats(int) bool                           { return false }
func (*bareOwner) Taken(l *lease.Lease) (time.Duration, bool) { return l.Due, true }
func (*bareOwner) Began(*lease.Lease, bool)                   {}
func (*bareOwner) Handled(time.Duration, int)                 {}
func (*bareOwner) StoodStill(time.Duration)                   {}
