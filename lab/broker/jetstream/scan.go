package jetstream

import (
	"context"
	"errors"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
)

// scan visits in order each message that the server can read. A consumer is the
// quick way, but it may be refused, or be served by a follower that is behind. So
// whatever it did not deliver is asked of the leader.
func (s *Store) scan(ctx context.Context, state natsjs.StreamState, visit func(position uint64, data []byte)) error {
	if state.Msgs == 0 {
		return nil
	}
	var largest int64 // which does not matter if one fetch can take them all
	if state.Bytes > natsconn.FetchBytes {
		largest = s.conn.MaxPayload()
	}
	var last uint64
	_ = natsconn.Read(ctx, s.stream, natsjs.ConsumerConfig{InactiveThreshold: patience}, largest, func(position uint64, data []byte) {
		last = position
		visit(position, data)
	})
	return walk(ctx, s.stream, s.name, last+1, func(message *natsjs.RawStreamMsg) error {
		visit(message.Sequence, message.Data)
		return nil
	})
}

// walk asks the leader for a subject's messages from a position on, one by one.
func walk(ctx context.Context, stream natsjs.Stream, subject string, from uint64, visit func(*natsjs.RawStreamMsg) error) error {
	for {
		message, err := stream.GetMsg(ctx, from, natsjs.WithGetMsgSubject(subject))
		if errors.Is(err, natsjs.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(message); err != nil {
			return err
		}
		from = message.Sequence + 1
	}
}
