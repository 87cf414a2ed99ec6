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

func (d driver) String() string    { return d.broker.String() }
func (d driver) Separator() string { return d.broker.Separator() }

func (driver) Unapplied(o scenario.BusOptions) scenario.BusOptions {
	o.SocketBuffer = 0
	return o
}

// Publisher reports to the groups, since the plain subscribers are among them.
func (d driver) Publisher(transport *adapter.Transport, _ adapter.Reporter) (_ adapter.Publisher, err error) {
	d.publisher, err = adapter.Pipeline(transport, publisherReporter{&d.groups}, Window, func() (adapter.Sender, error) {
		return d.broker.Sender(transport, &d.groups)
	})
	return d.publisher, err
}

func (d driver) Subscribe(transport *adapter.Transport, in *adapter.Inbox) (stop func(), err error) {
	g, err := d.create(transport.Context(), bus.Group{
		Name: in.Name, Topics: []string{in.Subscriber.Topic}, Consume: scenario.Consume{Prefetch: plainPrefetch},
		Declare: in.Declare, Foreign: in.Foreign, Note: in.Note, Setting: func(_, _ string) {},
	}, true)
	if err != nil {
		return nil, err
	}
	type received struct {
		message []byte
		settle  func(bus.Settlement) error
	}
	ahead := make(chan received, plainPrefetch)
	ctx, leave := context.WithCancel(transport.Context())
	m := g.newMember(ctx, bus.Member{Name: in.Name, Link: in.Link, Stalled: in.Stalled}, transport, new(wire.Meter).Decoder())
	m.lost, m.resumed = in.Lost, in.Resumed
	m.offer = func(message []byte, d bus.Delivery) {
		g.finish(d.ID) // it is certain to be delivered now, even if the subscriber leaves
		ahead <- received{message, d.Settle}
	}
	consumer := g.backlog.Consumer(m)
	if err := consumer.Connect(); err != nil {
		leave()
		return nil, err
	}
	g.admit(m)

	var running sync.WaitGroup
	running.Go(func() {
		defer close(ahead)
		m.run(consumer, true)
	})
	running.Go(func() {
		for r := range ahead {
			in.Receive(r.message)
			_ = r.settle(bus.Ack) // a lost connection is reported, and the broker then repeats it
		}
	})
	return func() {
		leave()
		<-m.ended
		rest := d.unsubscribe(transport.Context(), g)
		running.Wait()
		for _, message := range rest {
			in.Receive(message)
		}
	}, nil
}

// unsubscribe removes a plain subscriber's group, and returns what it is still owed.
func (q *queue) unsubscribe(ctx context.Context, g *Group) (rest [][]byte) {
	ctx, cancel := context.WithTimeout(ctx, remainingLimit)
	defer cancel()
	err := q.lastTrim(ctx, g)
	if err == nil {
		err = g.backlog.Remaining(ctx, func(message []byte) {
			if !g.Finished(message) {
				rest = append(rest, message)
			}
		})
	}
	if err != nil {
		g.Note("what the broker still held could not be read: " + adapter.Why(err))
	} else if g.backlog.Remove(ctx) == nil { // or else Close tries again
		q.groups.remove(g)
	}
	return rest
}
