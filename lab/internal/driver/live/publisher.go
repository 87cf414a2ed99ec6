package live

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
	"github.com/pressurelab/pressurelab/lab/internal/driver/record"
	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// publisher offers the load. It sleeps until each event is due, and after a delay
// sends all that has fallen due, so the load does not bend to the system under test.
type publisher struct {
	*Local
	reader *schedule.Reader

	direct    [][]*subscriber // by class: who admits it from the publisher
	audience  []int           // by class: how many receive it, here or elsewhere
	builtIn   fanout.Bus[schedule.Message]
	blocking  []*subscriber
	resending []*hosted

	mu         sync.Mutex
	meters     *record.Publisher
	calls      []call // by publisher
	refused    int64
	acceptedAt time.Duration // when the last call that succeeded began
	finished   bool
	abandoned  bool
}

// call is a publisher's latest call of Publish.
type call struct {
	underWay bool
	message  schedule.Message
	at       time.Duration
	failure  error // that ended it
}

func newPublisher(l *Local) *publisher {
	plan := l.Log.Plan
	p := &publisher{
		Local: l, reader: l.Log.NewReader(), meters: record.NewPublisher(plan), calls: make([]call, plan.Publishers()),
		direct: make([][]*subscriber, len(plan.Classes)), audience: make([]int, len(plan.Classes)),
	}
	for class := range plan.Classes {
		for _, reception := range plan.Receptions {
			if reception.Classes[class] {
				p.audience[class]++
			}
		}
		for _, s := range l.subscribers {
			if s.AdmitsFromPublisher(uint8(class)) {
				p.direct[class] = append(p.direct[class], s)
			}
		}
	}
	for _, h := range l.hosts {
		if h.Resends() {
			p.resending = append(p.resending, h)
		} else if slices.ContainsFunc(h.subscribers, func(s *subscriber) bool { return !s.Admission.CanBlock() }) {
			p.builtIn = append(p.builtIn, h.inbox)
		}
	}
	p.blocking = slices.DeleteFunc(slices.Clone(l.subscribers), func(s *subscriber) bool { return !s.Admission.CanBlock() })
	for _, h := range l.hosts {
		h.prompt = p.neverWaits()
	}
	return p
}

func (p *publisher) neverWaits() bool { return p.Bus == nil && len(p.blocking)+len(p.resending) == 0 }

func (p *publisher) run(ctx context.Context) {
	switch {
	case p.neverWaits():
		p.pace(ctx, func(now time.Duration, due []schedule.Message) int {
			p.publishMany(now, due)
			return len(due)
		})
	case len(p.calls) == 1:
		p.guard(0, func() {
			p.pace(ctx, func(now time.Duration, due []schedule.Message) int {
				p.publishOne(ctx, 0, now, due[0])
				return 1
			})
		})
	default:
		p.runSeveral(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished = p.meters.Count() == p.Log.Plan.Events
}

// pace gives publish some events that have fallen due, and is told how many it took.
func (p *publisher) pace(ctx context.Context, publish func(now time.Duration, due []schedule.Message) int) {
	timer := time.NewTimer(never)
	defer timer.Stop()
	for next := p.reader.Peek(); len(next) > 0 && ctx.Err() == nil; next = p.reader.Peek() {
		if now := p.clock.now(); next[0].Due > now {
			timer.Reset(next[0].Due - now) // one timer, or a fast load would keep the collector busy
			select {
			case <-timer.C:
			case <-ctx.Done():
			}
		} else {
			p.reader.Skip(publish(now, next[:sort.Search(len(next), func(i int) bool { return next[i].Due > now })]))
		}
	}
}

// runSeveral deals the events out as they fall due, so that one blocked publisher holds up no other.
func (p *publisher) runSeveral(ctx context.Context) {
	var publishers sync.WaitGroup
	inboxes, dealt := make([]*fanout.Inbox[schedule.Message], len(p.calls)), make(chan struct{})
	for i := range inboxes {
		inboxes[i] = fanout.NewInbox[schedule.Message]()
		publishers.Go(func() { p.guard(i, func() { p.serve(ctx, i, inboxes[i], dealt) }) })
	}
	p.pace(ctx, func(_ time.Duration, due []schedule.Message) int {
		for _, m := range due {
			inboxes[p.Log.Plan.PublisherOf(m)].Push(m)
		}
		return len(due)
	})
	close(dealt)
	publishers.Wait()
}

func (p *publisher) serve(ctx context.Context, index int, inbox *fanout.Inbox[schedule.Message], dealt <-chan struct{}) {
	for more := true; more; {
		select {
		case <-inbox.Ready():
		case <-dealt:
			more = false
		}
		inbox.Drain(func(batch []schedule.Message) {
			for i := 0; i < len(batch) && ctx.Err() == nil; i++ {
				p.publishOne(ctx, index, p.clock.now(), batch[i])
			}
		})
	}
}

// guard notes a Publish that panics or ends its goroutine.
func (p *publisher) guard(index int, publish func()) {
	var failure error
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if c := &p.calls[index]; c.underWay {
			c.failure = cmp.Or(failure, errExited)
		}
	}()
	defer recoverAs(&failure)
	publish()
}

func (p *publisher) publishMany(now time.Duration, messages []schedule.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.builtIn.Publish(messages...)
	for _, m := range messages {
		p.meters.Published(m, now, now)
	}
}

func (p *publisher) publishOne(ctx context.Context, index int, now time.Duration, m schedule.Message) {
	p.mu.Lock()
	p.calls[index] = call{underWay: true, message: m, at: now}
	p.mu.Unlock()

	err := p.send(ctx, index, m)
	for _, h := range p.resending {
		h.do(func() { h.Sent(m) })
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.calls[index].underWay = false; p.abandoned {
		return
	}
	p.meters.Published(m, now, max(now, p.clock.now()))
	if err != nil {
		p.meters.Refused(m, err)
		p.refused++
	} else {
		p.acceptedAt = now
	}
}

func (p *publisher) send(ctx context.Context, index int, m schedule.Message) error {
	arrive := func(subscribers []*subscriber) {
		for _, s := range subscribers {
			if s.Books.Takes(&m) {
				s.send(func(sender backlog.Sender) bool { return s.Arrive(&m, sender) })
			}
		}
	}
	if p.Bus == nil {
		p.builtIn.Publish(m)
		for _, h := range p.resending { // not through the inbox, or a resend could overtake it
			h.do(func() { h.Deliver(&m) })
		}
		arrive(p.blocking)
		return nil
	}
	if arrive(p.direct[m.Class]); len(p.direct[m.Class]) == p.audience[m.Class] {
		return nil
	}
	return p.publish(ctx, p.inFlight[index], m)
}

// progress is how far the publishers have got.
type progress struct {
	published  uint32 // calls under way included
	refused    int64
	acceptedAt time.Duration
	finished   bool
	call       // one that failed, or else the oldest under way, or else the latest
}

func (p *publisher) progress() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := progress{published: p.meters.Count(), refused: p.refused, acceptedAt: p.acceptedAt, finished: p.finished}
	for _, c := range p.calls {
		if c.underWay {
			state.published++
		}
		if state.failure == nil && (c.failure != nil || c.underWay && (!state.underWay || c.at < state.at) || !state.underWay && c.at > state.at) {
			state.call = c
		}
	}
	if failed := p.failed.Load(); failed != nil {
		state.call = *failed
	}
	return state
}

// close takes the meters away from the publisher. An event whose Publish has not
// returned counts as published, since some subscribers may have it.
func (p *publisher) close(end time.Duration, reason report.Reason) books.Closing {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.abandoned = true
	for _, c := range p.calls {
		if c.underWay {
			p.meters.Published(c.message, c.at, end)
		}
	}
	return p.meters.Closing(end, reason)
}
