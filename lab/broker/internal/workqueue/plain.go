package workqueue

import (
	"context"
	"sync"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// plainPrefetch is how far a plain subscriber's connection reads ahead of Deliver.
const plainPrefetch = 256

// driver is a queue as package adapter sees it: a publisher and plain subscribers.
type driver struct{ *queue }

func (driver) Unapplied(o scenario.BusOptions) scenario.BusOptions { return o }

// Publisher reports to the groups, since the plain subscribers are among them.
func (d driver) Publisher(transport *adapter.Transport, _ adapter.Reporter) (adapter.Publisher, error) {
	return adapter.Pipeline(transport, &d.groups, Window, func() (adapter.Sender, error) {
		return d.broker.Sender(transport, &d.groups)
	})
}

// subscriber is a group of one, which acknowledges what it has delivered.
type subscriber struct {
	adapter.Consumer
	queue      *queue
	group      *Group
	in         *adapter.Inbox
	ahead      chan received
	delivering sync.WaitGroup
}

type received struct {
	message []byte
	settle  func(bus.Settlement) error
}

func (d driver) Subscribe(in *adapter.Inbox) (adapter.Consumer, error) {
	g, err := d.create(in.Transport.Context(), bus.Group{
		Name: in.Name, Topics: []string{in.Subscriber.Topic}, Consume: scenario.Consume{Prefetch: plainPrefetch},
		Declare: in.Declare, Foreign: in.Foreign, Note: in.Note, Setting: func(_, _ string) {}, Differs: func(string) {},
	}, true)
	if err != nil {
		return nil, err
	}
	m := g.newMember(in.Session, bus.Member{Name: in.Name, Link: in.Link, Stalled: in.Stalled}, new(wire.Meter).Decoder())
	s := &subscriber{Consumer: g.backlog.Consumer(m), queue: d.queue, group: g, in: in, ahead: make(chan received, plainPrefetch)}
	m.offer = func(message []byte, d bus.Delivery) {
		g.finish(d.ID) // it is certain to be delivered now, even if the subscriber leaves
		s.ahead <- received{message, d.Settle}
	}
	if err := s.Connect(); err != nil {
		return nil, err
	}
	g.admit(m)
	s.delivering.Go(func() {
		for r := range s.ahead {
			in.Receive(r.message)
			_ = r.settle(bus.Ack) // a lost connection is reported, and the broker then repeats it
		}
	})
	return s, nil
}

func (s *subscriber) Drain() {
	close(s.ahead)
	rest := s.queue.unsubscribe(s.in.Transport.Context(), s.group)
	s.delivering.Wait()
	for _, message := range rest {
		s.in.Receive(message)
	}
}

// unsubscribe removes a plain subscriber's group, and returns what it is still owed.
func (q *queue) unsubscribe(ctx context.Context, g *Group) (rest [][]byte) {
	err := q.readBacklog(ctx, g, func(id uint64, message []byte) {
		if !g.isFinished(id) {
			rest = append(rest, message)
		}
	})
	if err != nil {
		g.Note("what the broker still held could not be read: " + adapter.Why(err))
	} else if g.backlog.Remove(ctx) == nil { // or else Close tries again
		q.groups.remove(g)
	}
	return rest
}
