package rabbitbus

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/relay"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// requeueTime is how long a queue must stand still before it has back all that its consumers held.
const requeueTime = 250 * time.Millisecond

// queueFeed is a queue that a user's program reads. The program may declare it first, since
// the server would refuse a declaration with other arguments than the lab's.
type queueFeed struct {
	*broker
	relay.Target
	layout feed.Layout
	found  bool // before the run

	rewriting atomic.Bool // the program's declarations pass through addExpiry

	mu      sync.Mutex
	session *session // nil after a failure
}

func (b *broker) Feed(ctx context.Context, spec feed.Spec, own feed.Layout) (feed.Feed, error) {
	f := &queueFeed{broker: b, layout: feed.Layout{Broker: report.RabbitMQ, Topic: cmp.Or(spec.Topic, own.Topic), Group: cmp.Or(spec.Group, own.Group)}}
	f.Target = relay.Target{URLs: []*url.URL{b.url}, Port: "5672", Secure: b.tls != nil}
	if spec.Topic == "" { // others may declare a queue whose name is the user's
		f.Protocol = func(*relay.Relay) (_, _ relay.Copier) { return f.addExpiry, relay.Verbatim }
	}
	account, err := f.Look(ctx)
	f.found = !account.TopicMissing
	if err := cmp.Or(err, spec.Allow(f.found, "queue", f.layout.Topic)); err != nil {
		f.hangUp()
		return nil, err
	}
	return f, nil
}

// use runs a task on a channel of its own, since the server closes one to say no.
func (f *queueFeed) use(ctx context.Context, task func(*amqp.Channel) error) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.session == nil || f.session.conn.IsClosed() {
		if f.session, err = f.dial(adapter.NewTransport(0, scenario.Link{})); err != nil {
			return err
		}
	}
	defer context.AfterFunc(ctx, f.session.transport.Cut)()
	channel, err := f.session.conn.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	return task(channel)
}

func (f *queueFeed) hangUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.session != nil {
		f.session.transport.Finish(f.session.Close)
	}
}

func (f *queueFeed) Layout() feed.Layout { return f.layout }

func (f *queueFeed) Provide(ctx context.Context) error {
	if account, err := f.Look(ctx); !account.TopicMissing {
		return err
	}
	arguments := amqp.Table{} // none for the default, as a program's own declaration has
	if f.queueType != amqp.QueueTypeClassic {
		arguments[amqp.QueueTypeArg] = f.queueType
	}
	if f.rewriting.Load() {
		arguments[amqp.QueueTTLArg] = f.expiry()
	}
	return f.use(ctx, func(c *amqp.Channel) error {
		_, err := c.QueueDeclare(f.layout.Topic, true, false, false, false, arguments)
		return err
	})
}

func (f *queueFeed) Publish(ctx context.Context, messages []feed.Message) ([]feed.Position, error) {
	return make([]feed.Position, len(messages)), f.use(ctx, func(c *amqp.Channel) (err error) {
		err = c.Confirm(false)
		confirms := make([]*amqp.DeferredConfirmation, len(messages))
		for i := 0; i < len(messages) && err == nil; i++ {
			m := messages[i]
			confirms[i], err = c.PublishWithDeferredConfirm("", f.layout.Topic, false, false, amqp.Publishing{
				DeliveryMode: amqp.Persistent, MessageId: m.ID, Headers: amqp.Table{feed.IDHeader: m.ID}, Body: m.Body,
			})
		}
		for i := 0; i < len(messages) && err == nil; i++ {
			if !confirms[i].Wait() {
				err = errNacked
			}
		}
		return err
	})
}

func (f *queueFeed) Look(ctx context.Context) (account feed.Account, err error) {
	err = f.use(ctx, func(c *amqp.Channel) error {
		queue, err := inspect(c, f.layout.Topic)
		account = feed.Account{Joined: queue.Consumers > 0, Backlog: int64(queue.Messages)}
		return err
	})
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return feed.Account{TopicMissing: true}, nil
	}
	return account, err
}

// Drain implements [feed.Drainer].
func (f *queueFeed) Drain(ctx context.Context, found func(feed.Message) (ours bool)) error {
	for before := int64(-1); ; {
		account, err := f.Look(ctx)
		if err != nil || account.TopicMissing {
			return err
		}
		if account.Backlog == before && !account.Joined {
			break
		}
		if before = account.Backlog; !adapter.Pause(ctx, requeueTime) {
			return errors.New("the queue still has a consumer")
		}
	}
	return f.use(ctx, func(c *amqp.Channel) error {
		return drain(c, f.layout.Topic, false, func(d amqp.Delivery) {
			if id, _ := d.Headers[feed.IDHeader].(string); found(feed.Message{ID: id, Body: d.Body}) {
				_ = d.Ack(false) // it fails only with the channel, as drain then does
			}
		})
	})
}

func (f *queueFeed) Close(ctx context.Context) error {
	defer f.hangUp()
	if f.found {
		return nil
	}
	return f.use(ctx, func(c *amqp.Channel) error {
		_, err := c.QueueDelete(f.layout.Topic, false, false, false)
		return err
	})
}
