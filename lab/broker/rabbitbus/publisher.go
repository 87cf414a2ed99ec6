package rabbitbus

import (
	"context"
	"errors"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
)

type sender struct {
	*session
	exchange string
	groups   *workqueue.Groups
	watching sync.WaitGroup
}

func (b *broker) Sender(transport *adapter.Transport, to *workqueue.Groups) (adapter.Sender, error) {
	session, err := b.dial(transport)
	if err != nil {
		return nil, err
	}
	if err := session.Confirm(false); err != nil {
		session.Close()
		return nil, err
	}
	to.Recovered() // an alarm that still stands is announced again
	s, alarms := &sender{session: session, exchange: b.exchange, groups: to}, session.alarms()
	s.watching.Go(func() {
		for alarm := range alarms {
			if alarm.Active {
				to.Trouble(blocked(alarm))
			} else {
				to.Recovered()
			}
		}
	})
	return s, nil
}

// alarms tells when the server stops reading a publisher's connection, for want of memory
// or disk, and when it reads again. It is closed with the connection.
func (s *session) alarms() <-chan amqp.Blocking {
	return s.conn.NotifyBlocked(make(chan amqp.Blocking, 1))
}

func blocked(alarm amqp.Blocking) error {
	return fmt.Errorf("the broker blocks publishers: %s", alarm.Reason)
}

var errNacked = adapter.Refused(errors.New("a queue did not accept it"))

func (s *sender) Send(batch []adapter.Message, answers []error) {
	confirms := make([]*amqp.DeferredConfirmation, len(batch))
	for i, m := range batch {
		// It fails only with the channel, and the result is then nil.
		confirms[i], _ = s.PublishWithDeferredConfirm(s.exchange, m.Topic, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: m.Data})
	}
	for i, confirm := range confirms {
		switch {
		case confirm != nil && confirm.Wait():
			answers[i] = nil
		case confirm == nil || s.IsClosed():
			answers[i] = s.why()
		case s.groups.Bounded(batch[i].Topic) != nil:
			answers[i] = nil // other queues have it, and the full one's dead letters name it
		default:
			answers[i] = errNacked
		}
	}
}

func (s *sender) Over() context.Context { return s.over }

func (s *sender) Close() {
	s.session.Close()
	s.watching.Wait()
}
