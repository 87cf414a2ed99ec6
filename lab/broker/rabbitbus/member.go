package rabbitbus

import (
	"context"
	"errors"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/bus"
)

type consumer struct {
	*backlog
	member     *workqueue.Member
	session    *session
	deliveries <-chan amqp.Delivery
}

func (l *backlog) Consumer(m *workqueue.Member) adapter.Consumer {
	return &consumer{backlog: l, member: m}
}

func (c *consumer) Connect() (err error) {
	if c.session, err = c.dial(c.member.Transport); err != nil {
		return err
	}
	if err = c.session.Qos(c.group.Consume.Prefetch, 0, false); err == nil {
		c.deliveries, err = c.session.Consume(c.group.ID, "", false, false, false, false, nil)
	}
	if err != nil {
		c.session.Close()
	}
	return err
}

func (c *consumer) Receive(ctx context.Context) error {
	s := c.session // a tag means nothing on a later one
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.over, func() { cancel(s.why()) })()
	for {
		select {
		case d, open := <-c.deliveries:
			if !open && s.IsClosed() {
				return s.why()
			} else if !open {
				return errors.New("the broker cancelled the consumer")
			}
			tag := d.DeliveryTag
			c.member.Offer(ctx, d.Body, 0, func(answer bus.Settlement) {
				// Either fails only with the channel, which ends Receive.
				if answer == bus.Ack {
					_ = s.Ack(tag, false)
				} else {
					_ = s.Reject(tag, true)
					c.noteRequeue(s)
				}
			})
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// noteRequeue says what a quorum queue does by default with an event that is refused.
func (l *backlog) noteRequeue(s *session) {
	if l.queueType != amqp.QueueTypeQuorum || l.group.Consume.Attempts > 0 {
		return
	}
	how := "from RabbitMQ 4 on, a quorum queue dead-letters an event after 21 deliveries"
	if version, _ := s.conn.Properties["version"].(string); strings.HasPrefix(version, "3.") {
		how = "a quorum queue of RabbitMQ 3 puts a refused event behind those that wait"
	}
	l.group.Differs(how + ", so one that always fails does not block it; with consume.attempts the two agree")
}

// Leave closes the channel, which requeues what is not acknowledged. Closing only the
// connection could overtake the last acks.
func (c *consumer) Leave() {
	if c.group.Ended() {
		c.stopWatching() // so that what the requeue costs can be told from what the run did
	}
	_ = c.session.Channel.Close()
}

func (c *consumer) Close() { c.session.Close() }
