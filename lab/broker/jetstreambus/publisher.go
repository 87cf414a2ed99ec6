package jetstreambus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
)

var errForbidden = adapter.Refused(natsconn.ErrForbidden)

type sender struct {
	conn   natsconn.Conn
	js     jetstream.JetStream
	groups *workqueue.Groups

	// The server does not answer a forbidden publish. It only complains of the subject.
	complaints sync.Map
	complained chan struct{}
}

func (b *broker) Sender(transport *adapter.Transport, to *workqueue.Groups) (_ adapter.Sender, err error) {
	s := &sender{groups: to, complained: make(chan struct{}, 1)}
	if s.conn, err = natsconn.Dial(b.url, transport, nats.NoReconnect(), nats.ErrorHandler(s.onError)); err != nil {
		return nil, err
	}
	s.js, _ = jetstream.New(s.conn.Conn, jetstream.WithPublishAsyncTimeout(2*adapter.ConnectLimit)) // it takes any timeout
	return s, nil
}

func (s *sender) onError(_ *nats.Conn, _ *nats.Subscription, err error) {
	if subject := natsconn.ForbiddenSubject(err); subject != "" {
		s.complaints.Store(subject, true)
		adapter.TrySend(s.complained, struct{}{})
	}
}

func (s *sender) forbidden(subject string) bool {
	_, is := s.complaints.Load(subject)
	return is
}

func (s *sender) Send(batch []adapter.Message, answers []error) {
	futures := make([]jetstream.PubAckFuture, len(batch))
	for i, m := range batch {
		if answers[i] = errForbidden; !s.forbidden(m.Topic) {
			// A retry would let later events overtake this one.
			futures[i], answers[i] = s.js.PublishAsync(m.Topic, m.Data, jetstream.WithRetryAttempts(0))
		}
	}
	for i, m := range batch {
		if answers[i] == nil {
			answers[i] = s.await(m, futures[i])
		} else if errors.Is(answers[i], nats.ErrMaxPayload) {
			answers[i] = adapter.Refused(answers[i])
		}
	}
}

func (s *sender) await(m adapter.Message, future jetstream.PubAckFuture) error {
	for !s.forbidden(m.Topic) {
		select {
		case ack := <-future.Ok():
			s.groups.Stored(m, 0, ack.Sequence)
			return nil
		case err := <-future.Err():
			reply, replied := errors.AsType[*jetstream.APIError](err)
			switch bounded := s.groups.Bounded(m.Topic); {
			case replied && bounded != nil && strings.Contains(reply.Description, "maximum messages"):
				s.groups.Lose(m.Topic, m.ID, bounded.Overflow(), workqueue.Full)
				return nil
			case replied || errors.Is(err, jetstream.ErrNoStreamResponse):
				return adapter.Refused(err)
			}
			return fmt.Errorf("no acknowledgement: %w", err)
		case <-s.conn.Over.Done():
			return context.Cause(s.conn.Over)
		case <-s.complained:
		}
	}
	return errForbidden
}

func (s *sender) Over() context.Context { return s.conn.Over }

func (s *sender) Close() {
	s.js.CleanupPublisher()
	s.conn.Close()
}
