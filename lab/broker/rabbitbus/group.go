package rabbitbus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	pollEvery = 20 * time.Millisecond

	// A queue expires once it has had no consumer for the run's whole length and this much
	// more. No shorter time is safe, since every member may be away for that long.
	expiryMargin = time.Minute

	unknownLength = time.Hour
)

// backlog is a queue, and its dead letters if it can lose events.
type backlog struct {
	*broker
	group *workqueue.Group

	stopWatching func() // its dead letters
	caughtUp     bool   // the watch's last read was whole, and began after it was told to stop
}

func (b *broker) Create(ctx context.Context, g *workqueue.Group, _ []*workqueue.Group) (workqueue.Backlog, error) {
	if err := cmp.Or(g.Need(scenario.Queue), b.refuse(g)); err != nil {
		return nil, err
	}
	l, arguments := &backlog{broker: b, group: g, stopWatching: func() {}}, b.arguments(g)
	g.Record("prefetch_count", g.Consume.Prefetch)
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		g.Record(name, arguments[name])
	}
	err := b.manage(ctx, func(s *session) error {
		if l.canLose() {
			arguments["x-dead-letter-exchange"], arguments["x-dead-letter-routing-key"] = b.exchange, l.deadQueue()
			if err := b.declare(s, l.deadQueue(), amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic}, l.deadQueue()); err != nil {
				return err
			}
		}
		return b.declare(s, g.ID, arguments, g.Sources...)
	})
	if err != nil {
		_ = l.Remove(ctx) // whatever part of it was made
		return nil, err
	}
	if l.canLose() {
		l.watchDeadLetters()
	}
	return l, nil
}

// canLose is true of a quorum queue without attempts too, which may have a limit by default.
func (l *backlog) canLose() bool {
	return l.group.Buffer != nil || l.queueType == amqp.QueueTypeQuorum && !l.group.Plain
}

func (l *backlog) deadQueue() string { return l.group.ID + ".dead" }

func (b *broker) refuse(g *workqueue.Group) error {
	switch c, quorum := g.Consume, b.queueType == amqp.QueueTypeQuorum; {
	case c.AckWait > 0:
		return adapter.Unsupported("RabbitMQ has no consume.ack_wait: its consumer_timeout closes the whole channel; remove it, or use JetStream or Redis Streams")
	case c.NackDelay > 0:
		return adapter.Unsupported("RabbitMQ requeues at once, and has no consume.nack_delay; remove it, or use JetStream or Redis Streams")
	case c.MaxUnacked > 0:
		return adapter.Unsupported("RabbitMQ has no limit like consume.max_unacked; remove it, or use JetStream")
	case c.Prefetch > math.MaxUint16:
		return adapter.Unsupported("consume.prefetch can be at most %d", math.MaxUint16)
	case c.Attempts > 0 && !quorum:
		return adapter.Unsupported("a classic queue does not count deliveries, so it has no consume.attempts; add ?queue_type=quorum to the address")
	case g.Buffer != nil && g.Buffer.OnFull != scenario.DropOldest && quorum:
		return adapter.Unsupported("a full quorum queue lets a burst past its limit, and does not name what it refuses; write on_full: drop_oldest, or use a classic queue")
	}
	return nil
}

func (b *broker) arguments(g *workqueue.Group) amqp.Table {
	arguments := amqp.Table{amqp.QueueTypeArg: b.queueType}
	if g.Consume.Attempts > 0 {
		arguments["x-delivery-limit"] = int32(g.Consume.Attempts - 1) // it counts returns
	}
	if g.Buffer != nil {
		arguments[amqp.QueueMaxLenArg], arguments[amqp.QueueOverflowArg] = int64(g.Buffer.Limit), amqp.QueueOverflowRejectPublishDLX
		if g.Buffer.OnFull == scenario.DropOldest {
			arguments[amqp.QueueOverflowArg] = amqp.QueueOverflowDropHead
		}
	}
	return arguments
}

// expiry is a queue's x-expires.
func (b *broker) expiry() int64 {
	return (cmp.Or(b.Setup.Length, unknownLength) + expiryMargin).Milliseconds()
}

func (b *broker) declare(s *session, queue string, arguments amqp.Table, keys ...string) error {
	arguments[amqp.QueueTTLArg] = b.expiry()
	_, err := s.QueueDeclare(queue, true, false, false, false, arguments)
	for _, key := range keys {
		if err == nil {
			err = s.QueueBind(queue, key, b.exchange, false, nil)
		}
	}
	return err
}

// drain takes at least the messages that are now ready in a queue. Without autoAck, those
// that take does not acknowledge return when the channel closes.
func drain(c *amqp.Channel, queue string, autoAck bool, take func(amqp.Delivery)) error {
	state, err := inspect(c, queue)
	if err != nil || state.Messages == 0 {
		return err
	}
	const tag = "drain"
	deliveries, err := c.Consume(queue, tag, autoAck, false, false, false, nil)
	if err != nil {
		return err
	}
	left := state.Messages
	for d := range deliveries {
		take(d)
		if left--; left == 0 {
			err = c.Cancel(tag, false) // what was sent before it still comes
		}
	}
	if left > 0 {
		return errors.New("the broker stopped sending")
	}
	return err
}

func inspect(c *amqp.Channel, queue string) (amqp.Queue, error) {
	return c.QueueDeclarePassive(queue, true, false, false, false, nil)
}

func (l *backlog) Remaining(ctx context.Context, yield func([]byte)) error {
	l.stopWatching()
	return l.manage(ctx, func(s *session) error {
		for _, key := range l.group.Sources {
			if err := s.QueueUnbind(l.group.ID, key, l.exchange, nil); err != nil {
				return err
			}
		}
		// What the members held is ready again once the server has seen them go.
		for state, err := inspect(s.Channel, l.group.ID); err != nil || state.Consumers > 0; state, err = inspect(s.Channel, l.group.ID) {
			if err != nil {
				return err
			}
			adapter.Pause(ctx, pollEvery)
		}
		if err := drain(s.Channel, l.group.ID, true, func(d amqp.Delivery) { yield(d.Body) }); err != nil || !l.canLose() {
			return err
		}
		return l.lateLetters(s, yield)
	})
}

func (l *backlog) Remove(ctx context.Context) error {
	l.stopWatching()
	return l.manage(ctx, func(s *session) error {
		_, err := s.QueueDelete(l.group.ID, false, false, false)
		if err == nil && l.canLose() {
			_, err = s.QueueDelete(l.deadQueue(), false, false, false)
		}
		return err
	})
}
