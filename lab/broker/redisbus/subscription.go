package redisbus

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/redisurl"
)

// subscription does not use PubSub.Channel, which hides disconnects and drops in silence.
type subscription struct {
	options *redis.Options
	in      *adapter.Inbox
	client  *redis.Client
	pubsub  *redis.PubSub
}

func (d driver) Subscribe(in *adapter.Inbox) (adapter.Consumer, error) {
	s := &subscription{options: d.options, in: in}
	return s, s.Connect()
}

func (s *subscription) Connect() error {
	ctx := s.in.Transport.Context()
	s.client = redisurl.Client(s.options, s.in.Transport)
	s.pubsub = s.client.Subscribe(ctx, s.in.Topic)
	_, err := s.pubsub.Receive(ctx) // the server's confirmation
	if err != nil {
		s.Close()
	}
	return err
}

// Receive unsubscribes when leaving ends, and reads on: the answer comes after all that
// the server still has for us. Should the request fail, the read fails too.
func (s *subscription) Receive(leaving context.Context) error {
	ctx, pubsub := s.in.Transport.Context(), s.pubsub
	defer context.AfterFunc(leaving, func() { _ = pubsub.Unsubscribe(ctx, s.in.Topic) })()
	var message []byte
	for {
		reply, err := pubsub.Receive(ctx)
		m, isMessage := reply.(*redis.Message)
		if !isMessage {
			return err
		}
		message = append(message[:0], m.Payload...)
		s.in.Receive(message)
	}
}

func (*subscription) Leave() {}

func (s *subscription) Close() {
	s.pubsub.Close()
	s.client.Close()
}
