package live

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/report"
)

// rejoinEvery is how often a member or a subscriber that comes back tries a bus that refuses it.
const rejoinEvery = 250 * time.Millisecond

// groupClient is a group's way to an outside queue. Each member has a goroutine, so
// that its calls keep their order and none is made under the host's lock.
type groupClient struct {
	*subscriber
	queue   bus.Queue
	running context.Context
	members []memberClient
	serving sync.WaitGroup

	settings, differences []string // under the host's lock
}

type memberClient struct {
	jobs *fanout.Inbox[job]
	ctx  context.Context // of the latest session
	end  context.CancelCauseFunc
}

// job is a join, an answer or a leaving.
type job struct {
	ctx    context.Context
	join   *backlog.Session
	answer backlog.Answer
	leave  context.CancelCauseFunc
}

func (l *Local) newGroupClient(running context.Context, s *subscriber) (*groupClient, error) {
	queue, ok := l.Bus.(bus.Queue)
	if !ok {
		return nil, fmt.Errorf("%q has members or consume, which need a bus that takes acknowledgements (%w): use the built-in bus, "+
			"a broker with queues (jetstream, kafka, amqp://, redis+streams://) or a bus.Queue of your own, or remove them", s.declared.Name, errors.ErrUnsupported)
	}
	if s.declared.Consume.FIFO {
		return nil, fmt.Errorf("%q has fifo, which only the built-in bus keeps to (%w): use that, or kind: log, whose partitions keep each key in order", s.declared.Name, errors.ErrUnsupported)
	}
	c := &groupClient{subscriber: s, queue: queue, running: running, members: make([]memberClient, l.Log.Plan.MostMembers(s.index))}
	for i := range c.members {
		c.members[i].jobs = fanout.NewInbox[job]()
	}
	return c, nil
}

func (c *groupClient) Join(s backlog.Session) {
	member := &c.members[s.Member]
	member.ctx, member.end = context.WithCancelCause(c.running)
	member.jobs.Push(job{ctx: member.ctx, join: &s})
}

func (c *groupClient) Leave(s backlog.Session, crashed bool) {
	if member := &c.members[s.Member]; crashed {
		member.end(bus.ErrCrashed)
	} else {
		member.jobs.Push(job{ctx: member.ctx, leave: member.end})
	}
}

func (c *groupClient) Answer(s backlog.Session, answer backlog.Answer) {
	member := &c.members[s.Member]
	member.jobs.Push(job{ctx: member.ctx, answer: answer})
}

func (c *groupClient) create() error {
	end := c.forBus()
	return GuardCall(OpenLimit, func() error {
		return c.queue.CreateGroup(c.running, bus.Group{
			Name: end.Name, Topics: c.topics(), Consume: *c.declared.Consume, Buffer: c.declared.Buffer, Options: end.Options,
			Declare: end.Declare, Foreign: end.Foreign, Note: end.Note, Disconnected: end.Disconnected,
			Setting: func(name, value string) { c.host.do(func() { c.settings = append(c.settings, name+" "+value) }) },
			Differs: func(how string) {
				c.host.do(func() { c.differences = append(c.differences, "unlike sim, for "+end.Name+": "+how) })
			},
		})
	})
}

// joinFirst adds the members that are there from the start.
func (c *groupClient) joinFirst() (err error) {
	for i := range c.members {
		c.members[i].jobs.Drain(func(jobs []job) {
			for _, e := range jobs {
				if err == nil && e.join != nil {
					err = c.join(e.ctx, *e.join)
				} else if err == nil {
					c.do(e)
				}
			}
		})
	}
	return err
}

func (c *groupClient) join(ctx context.Context, s backlog.Session) error {
	h, end := c.host, c.forBus()
	return GuardCall(OpenLimit, func() error {
		return c.queue.Join(ctx, bus.Member{
			Name: c.local.Log.Plan.MemberName(c.index, s.Member), Group: end.Name, Link: end.Link, Stalled: c.stalled(s.Member),
			Offer:    func(d bus.Delivery) { h.do(func() { c.Broker.Receive(s, d) }) },
			Assigned: func(partitions []int) { h.do(func() { c.Broker.Assigned(s.Member, partitions) }) },
		})
	})
}

func (c *groupClient) start() {
	for i := range c.members {
		c.serving.Go(c.labelled(c.running, func(ctx context.Context) {
			for jobs := c.members[i].jobs; ctx.Err() == nil; {
				select {
				case <-ctx.Done():
				case <-jobs.Ready():
				}
				jobs.Drain(func(batch []job) {
					for _, e := range batch {
						c.do(e)
					}
				})
			}
		}))
	}
}

func (c *groupClient) do(e job) {
	switch {
	case e.ctx.Err() != nil:
	case e.leave != nil:
		e.leave(nil)
	case e.join != nil:
		c.rejoin(e.ctx, func() error { return c.join(e.ctx, *e.join) })
	default:
		if err := answer(e.answer); err != nil {
			c.host.do(func() { c.Books.Incidents.Note("settling a delivery: " + err.Error()) })
		}
	}
}

func answer(a backlog.Answer) (err error) {
	defer recoverAs(&err)
	if a.Settle != nil {
		err = a.Settle(a.As)
	}
	if a.Release != nil {
		a.Release()
	}
	return err
}

// rejoin tries until it succeeds, and dates the time that this took as an outage.
func (s *subscriber) rejoin(ctx context.Context, join func() error) {
	err := join()
	if err == nil || ctx.Err() != nil {
		return
	}
	defer s.outage(report.Outage, "could not come back: "+err.Error())()
	for err != nil && interrupt.Sleep(ctx, rejoinEvery) {
		err = join()
	}
}

// takeStock asks a queue what it still holds, once its members have gone.
func (c *groupClient) takeStock() (notes []string) {
	c.local.outwait(&c.serving)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.running), OpenLimit)
	defer cancel()
	ids, err := guard(c.local.patience, OpenLimit, func() ([]uint64, error) { return c.queue.Remaining(ctx, c.Name()) })
	c.host.do(func() {
		c.Books.Bus.Remaining(ids, err)
		if len(c.settings) > 0 {
			notes = []string{"the broker's settings for " + c.Name() + ": " + strings.Join(c.settings, ", ")}
		}
		notes = append(notes, c.differences...)
	})
	return notes
}
