package workqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// Window is how many publishes may wait for the broker's answers.
	Window = 1024

	// manageLimit bounds the making and the removing of a group.
	manageLimit = 10 * time.Second

	// remainingLimit bounds the reading of a group's whole backlog.
	remainingLimit = time.Minute
)

// queue is the bus over a Broker.
type queue struct {
	*adapter.Bus
	broker    Broker
	transport *adapter.Transport // for managing the run

	groups   Groups
	creating sync.Mutex
	created  int

	running sync.WaitGroup
	close   func() error
}

// Open connects to a broker, which may correct its name as it opens. The bus is a bus.Queue too.
func Open(ctx context.Context, at *adapter.Endpoint, b Broker) (bus.Bus, error) {
	q := &queue{broker: b, transport: adapter.NewTransport(0, scenario.Link{})}
	q.close = sync.OnceValue(q.shutDown)
	q.groups.note = q.groups.Note

	err := q.transport.Connect(ctx, func() error { return b.Open(q.transport) })
	switch _, refused := errors.AsType[unmet](err); {
	case refused || errors.Is(err, errors.ErrUnsupported):
		err = fmt.Errorf("%v: %w", at, err)
	case err != nil:
		err = fmt.Errorf("cannot connect to %v: %w", at, err)
	default:
		q.Bus, err = adapter.Open(ctx, *at, driver{q})
	}
	if err != nil {
		_ = q.cleanUp() // err is the cause of any trouble with that
		return nil, err
	}
	return q, nil
}

func (q *queue) Publish(ctx context.Context, e bus.Event) error {
	return q.groups.explain(q.Bus.Publish(ctx, e))
}

func (q *queue) CreateGroup(ctx context.Context, spec bus.Group) error {
	if b := spec.Buffer; b != nil && (b.OnFull == scenario.Block || b.Wait > 0) {
		return adapter.Unsupported("%s: %v makes no publisher wait for a full queue, so it cannot honour buffer.wait or on_full: block; "+
			"use drop_oldest or reject, or leave out --bus for the lab's own queue", spec.Name, q)
	}
	if _, err := q.create(ctx, spec, false); err != nil {
		return fmt.Errorf("%s on %v: %w", spec.Name, q, err)
	}
	if spec.Options != (scenario.BusOptions{SocketBuffer: spec.Options.SocketBuffer}) {
		spec.Note(fmt.Sprintf("bus_options not applied on %v: all but socket_buffer", q))
	}
	return nil
}

func (q *queue) create(ctx context.Context, spec bus.Group, plain bool) (_ *Group, err error) {
	q.creating.Lock()
	defer q.creating.Unlock()
	if q.Closing.Err() != nil {
		return nil, errors.New("the bus is closed")
	}
	q.created++
	g := &Group{
		Group: spec, ID: q.Topic(fmt.Sprintf("group%d-%s", q.created, spec.Name)), Plain: plain, Begun: q.Published, run: ctx,
		health: health{note: spec.Note}, outage: adapter.Outage{Begin: spec.Disconnected}, decoder: new(wire.Meter).Decoder(),
		members: map[string]*Member{}, finished: idSet{}, unconfirmed: map[string][]uint64{}, stored: map[int][]stored{},
	}
	for _, topic := range spec.Topics {
		g.Sources = append(g.Sources, q.Topic(topic))
	}
	slices.Sort(g.Sources)

	ctx, cancel := context.WithTimeout(ctx, manageLimit)
	defer cancel()
	if g.backlog, err = q.broker.Create(ctx, g, q.groups.all()); err != nil {
		return nil, err
	}
	q.groups.add(g) // so that it is removed, whatever follows
	return g, q.keepLimit(ctx, g)
}

// Join waits for the connection only before the run has begun. Later, a broker that
// is down is an outage to report, and no reason to stop.
func (q *queue) Join(ctx context.Context, spec bus.Member) error {
	g, err := q.groups.named(spec.Group)
	if err != nil {
		return err
	}
	ctx, leave := context.WithCancel(ctx)
	session := adapter.NewSession(ctx, spec.Name, adapter.NewTransport(g.Options.SocketBuffer, spec.Link), &g.outage)
	m := g.newMember(session, spec, q.Decoder())
	late := g.Begun()
	m.offer = func(_ []byte, d bus.Delivery) { spec.Offer(d) }
	consumer := g.backlog.Consumer(m)
	fail := func(err error) error {
		leave()
		return fmt.Errorf("%s cannot join %s on %v: %w", spec.Name, spec.Group, q, g.explain(err))
	}
	if !late {
		if err := m.Transport.Connect(ctx, consumer.Connect); err != nil {
			return fail(err)
		}
		m.Resumed() // it may have left during an outage
	}
	m.Transport.Impose(spec.Stalled)

	predecessor := g.admit(m)
	q.running.Go(func() {
		if predecessor != nil {
			<-predecessor.Done()
		}
		m.Run(consumer, !late)
	})
	q.running.Go(func() {
		defer leave()
		defer context.AfterFunc(q.Closing, leave)()
		<-ctx.Done()
		if m.leftEarly.Store(!g.Ended()); m.Crashed() {
			m.Transport.Cut()
		}
		m.Transport.Finish(func() { <-m.Done() })
	})
	if sharer, ok := consumer.(Sharer); ok && !late {
		if err := sharer.AwaitShare(ctx); err != nil {
			return fail(err)
		}
	}
	return nil
}

func (q *queue) Close() error { return q.close() }

func (q *queue) shutDown() error {
	err := q.Bus.Close()
	q.running.Wait()
	if failure := q.cleanUp(); failure != nil {
		for _, g := range q.groups.all() {
			g.Note(fmt.Sprintf("what the run left on %v could not be removed (its names hold %s): %s", q, q.Setup.Run, adapter.Why(failure)))
		}
	}
	return err
}

func (q *queue) cleanUp() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), adapter.CloseLimit)
	defer cancel()
	context.AfterFunc(ctx, q.transport.Cut)
	for _, g := range q.groups.all() {
		err = cmp.Or(err, g.backlog.Remove(ctx))
	}
	return cmp.Or(err, q.broker.Close(ctx))
}
