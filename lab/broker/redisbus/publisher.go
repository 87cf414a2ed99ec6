package redisbus

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/redisurl"
)

const (
	// window is how many publishes may wait for their replies.
	window = 256

	// heartbeat is well under a second, the shortest timeout after which a server can
	// close an idle connection. The client's own check for that cannot see through TLS,
	// or see a close that is on its way.
	heartbeat = 300 * time.Millisecond
)

type sender struct {
	client    *redis.Client
	transport *adapter.Transport
	over      context.Context
	end       context.CancelCauseFunc

	beating sync.WaitGroup
	using   sync.Mutex // or the pool would open a second connection, and let one go idle
}

func (d driver) Publisher(transport *adapter.Transport, to adapter.Reporter) (adapter.Publisher, error) {
	return adapter.Pipeline(transport, to, window, func() (adapter.Sender, error) {
		s := &sender{client: redisurl.Client(d.options, transport), transport: transport}
		s.over, s.end = context.WithCancelCause(transport.Context())
		if err := s.ping(); err != nil && !redis.IsPermissionError(err) {
			s.Close()
			return nil, err
		}
		s.beating.Go(s.beat)
		return s, nil
	})
}

func (s *sender) beat() {
	for adapter.Pause(s.over, heartbeat) {
		if err := s.ping(); err != nil && !redisurl.IsReply(err) {
			s.end(err)
		}
	}
}

// ping goes through a pipeline, since those have connections of their own.
func (s *sender) ping() error {
	s.using.Lock()
	defer s.using.Unlock()
	pipe := s.client.Pipeline()
	pipe.Ping(s.transport.Context())
	_, err := pipe.Exec(s.transport.Context())
	return err
}

func (s *sender) Send(batch []adapter.Message, answers []error) {
	s.using.Lock()
	defer s.using.Unlock()
	ctx, pipe := s.transport.Context(), s.client.Pipeline()
	for _, m := range batch {
		pipe.Publish(ctx, m.Topic, m.Data)
	}
	replies, _ := pipe.Exec(ctx) // its error is the first of theirs
	for i, reply := range replies {
		if answers[i] = reply.Err(); redisurl.IsReply(answers[i]) {
			answers[i] = adapter.Refused(answers[i])
		}
	}
}

func (s *sender) Over() context.Context { return s.over }

func (s *sender) Close() {
	s.end(nil)
	s.client.Close()
	s.beating.Wait()
}
