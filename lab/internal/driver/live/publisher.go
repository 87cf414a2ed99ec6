package live

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
	"github.com/pressurelab/pressurelab/lab/internal/driver/record"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
)

// publisher offers the load. It sleeps until each event is due, and after a delay
// sends all that has fallen due, so the load does not bend to the system under test.
type publisher struct {
	clock     *clock
	reader    *schedule.Reader
	envelopes *schedule.Envelopes

	subscribers []*subscriber
	outside     bus.Bus
	direct      []fanout.Bus[schedule.Message] // by class: who admits it from the publisher
	everyone    int
	builtIn     fanout.Bus[schedule.Message]
	blocking    []*subscriber

	mu        sync.Mutex
	meters    *record.Publisher
	calling   bool // in a call that may block
	current   schedule.Message
	calledAt  time.Duration
	refused   int64
	finished  bool
	failure   error // that ended the call
	abandoned bool
}

func newPublisher(l *Local, clock *clock) *publisher {
	plan := l.Log.Plan
	p := &publisher{
		clock: clock, reader: l.Log.NewReader(), envelopes: l.envelopes, meters: record.NewPublisher(plan),
		subscribers: l.subscribers, outside: l.Bus, direct: make([]fanout.Bus[schedule.Message], len(plan.Classes)), everyone: len(plan.Subscribers),
	}
	for _, s := range l.subscribers {
		for class := range p.direct {
			if s.AdmitsFromPublisher(uint8(class)) {
				p.direct[class] = append(p.direct[class], s.host.inbox)
			}
		}
		if s.CanBlock() {
			p.blocking = append(p.blocking, s)
		} else {
			p.builtIn = append(p.builtIn, s.host.inbox)
		}
	}
	for _, s := range l.subscribers {
		s.prompt = l.Bus == nil && len(p.blocking) == 0
	}
	return p
}

func (p *publisher) run(ctx context.Context) {
	var failure error
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.calling {
			p.failure = cmp.Or(failure, errExited)
		}
	}()
	defer recoverAs(&failure)

	timer := time.NewTimer(never)
	defer timer.Stop()
	for next := p.reader.Peek(); len(next) > 0; next = p.reader.Peek() {
		now, due := p.clock.now(), 0
		switch {
		case ctx.Err() != nil:
			return
		case next[0].Due > now:
			sleep(ctx, timer, next[0].Due-now)
		case p.outside == nil && len(p.blocking) == 0:
			for due < len(next) && next[due].Due <= now {
				due++
			}
			p.publishMany(now, next[:due])
		default:
			due = 1
			p.publishOne(ctx, now, next[0])
		}
		p.reader.Skip(due)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished = true
}

func (p *publisher) publishMany(now time.Duration, messages []schedule.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.builtIn.Publish(messages...)
	for _, m := range messages {
		p.meters.Published(m, now, now)
	}
}

func (p *publisher) publishOne(ctx context.Context, now time.Duration, m schedule.Message) {
	p.mu.Lock()
	p.calling, p.current, p.calledAt = true, m, now
	p.mu.Unlock()

	err := p.send(ctx, m)
	if err != nil {
		for _, s := range p.subscribers {
			s.host.do(func() { s.Refuse(m) })
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.calling = false; p.abandoned {
		return
	}
	p.meters.Published(m, now, p.clock.now())
	if err != nil {
		p.meters.Refused(err)
		p.refused++
	}
}

func (p *publisher) send(ctx context.Context, m schedule.Message) error {
	if p.outside == nil {
		p.builtIn.Publish(m)
		for _, s := range p.blocking {
			s.send(func(sender subscription.Sender) bool { return s.Arrive(m, sender) })
		}
		return nil
	}
	if p.direct[m.Class].Publish(m); len(p.direct[m.Class]) == p.everyone {
		return nil
	}
	return p.outside.Publish(ctx, p.envelopes.Event(m))
}

// progress is how far the publisher has got.
type progress struct {
	published uint32 // a call under way included
	refused   int64
	calling   bool
	calledAt  time.Duration
	finished  bool
	failure   error
}

func (p *publisher) progress() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := progress{p.meters.Count(), p.refused, p.calling, p.calledAt, p.finished, p.failure}
	if p.calling {
		state.published++
	}
	return state
}

// close takes the meters away from the publisher. An event whose Publish has not
// returned counts as published, since some subscribers may have it.
func (p *publisher) close(end time.Duration) subscription.Closing {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.abandoned = true; p.calling {
		p.meters.Published(p.current, p.calledAt, end)
	}
	return p.meters.Closing(end)
}
