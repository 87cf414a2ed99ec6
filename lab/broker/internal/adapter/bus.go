package adapter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

var errClosed = errors.New("the bus is closed")

// Bus is the bus over a Driver. It is a bus.Confirming, a bus.Linked and a bus.Wired.
type Bus struct {
	wire.Meter
	Endpoint
	driver Driver

	transport  *Transport
	publisher  Publisher
	encoders   sync.Pool
	topics     sync.Map     // the broker's name for each topic
	publishing sync.RWMutex // read-locked by each Publish, so that a flush can wait for them
	published  atomic.Bool

	subscriptions subscriptions
	Closing       context.Context // ends in Close, once the publisher has finished
	close         context.CancelFunc
}

// Open connects the publisher.
func Open(ctx context.Context, at Endpoint, d Driver) (*Bus, error) {
	b := &Bus{Endpoint: at, driver: d, transport: NewTransport(0, scenario.Link{})}
	b.encoders.New = func() any { return b.Encoder() }
	err := b.transport.Connect(ctx, func() (err error) {
		b.publisher, err = d.Publisher(b.transport, &b.subscriptions)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %v: %w", at, err)
	}
	b.Closing, b.close = context.WithCancel(context.Background())
	return b, nil
}

func (b *Bus) Publish(ctx context.Context, e bus.Event) error {
	b.publishing.RLock()
	defer b.publishing.RUnlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if b.transport.ctx.Err() != nil {
		return errClosed
	}
	if !b.published.Load() { // a store would take the cache line from every other reader
		b.published.Store(true)
	}
	encoder := b.encoders.Get().(*wire.Encoder)
	defer b.encoders.Put(encoder)
	if err := b.publisher.Publish(ctx, Message{e.ID, b.topic(e.Topic), e.Key, encoder.Encode(e)}); err != nil {
		return fmt.Errorf("publishing to %v: %w", b, err)
	}
	return nil
}

// Close lets the publisher finish, then delivers what the broker and the
// clients still hold. Its error is the publisher's trouble, if this process had
// no subscriber whose notes could take it.
func (b *Bus) Close() error {
	all, first := b.subscriptions.close()
	if !first {
		return nil
	}
	b.transport.Finish(b.publisher.Close)
	unreported := b.subscriptions.lastNotes()
	b.close()
	var stopping sync.WaitGroup
	for _, sub := range all {
		stopping.Go(func() { sub.Transport.Finish(func() { <-sub.ended }) })
	}
	stopping.Wait()

	if len(unreported) > 0 {
		return fmt.Errorf("%v: %s", b, strings.Join(unreported, "; "))
	}
	return nil
}

// Flush returns once every event is answered or reported as unconfirmed. A broker that stays
// silent costs the publisher its connection for good.
func (b *Bus) Flush() {
	if b.publisher.Flush() != nil {
		b.transport.Cut()
		b.publisher.Close()
	}
}

// Published reports whether the run has begun.
func (b *Bus) Published() bool { return b.published.Load() }

func (*Bus) ConfirmsLater() {}
func (*Bus) ImposesLinks()  {}

func (b *Bus) topic(name string) string {
	topic, known := b.topics.Load(name)
	if !known {
		topic = b.Topic(name)
		b.topics.Store(name, topic)
	}
	return topic.(string)
}
