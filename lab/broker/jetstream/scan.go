package jetstream

import (
	"cmp"
	"context"
	"errors"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// What one fetch asks for: far less than makes a server cut a connection off.
const (
	fetchMessages = 1000
	fetchBytes    = 16 << 20
)

// scan visits in order each message that the server can read. A consumer is the
// quick way, but it may be refused, or be served by a follower that is behind. So
// whatever it did not deliver is asked of the leader.
func (s *Store) scan(ctx context.Context, state natsjs.StreamState, visit func(position uint64, data []byte)) error {
	if state.Msgs == 0 {
		return nil
	}
	batch := fetchMessages
	if state.Bytes > fetchBytes {
		batch = int(min(fetchMessages, 1+fetchBytes/max(s.conn.MaxPayload(), 1)))
	}
	return walk(ctx, s.stream, s.name, s.consume(ctx, batch, visit)+1, func(message *natsjs.RawStreamMsg) error {
		visit(message.Sequence, message.Data)
		return nil
	})
}

// consume visits messages until anything is amiss, and returns the position of the last.
func (s *Store) consume(ctx context.Context, batch int, visit func(position uint64, data []byte)) (last uint64) {
	reader, err := s.stream.CreateConsumer(ctx, natsjs.ConsumerConfig{AckPolicy: natsjs.AckNonePolicy, MemoryStorage: true, InactiveThreshold: patience})
	if err != nil {
		return 0
	}
	// Should this fail, the server drops the idle consumer by itself.
	defer s.stream.DeleteConsumer(ctx, reader.CachedInfo().Name)

	batch = min(batch, cmp.Or(reader.CachedInfo().Config.MaxRequestBatch, batch)) // the server's max_request_batch
	var delivered uint64
	for ctx.Err() == nil {
		fetched, err := reader.FetchNoWait(batch)
		if err != nil {
			break
		}
		before := delivered
		for message := range fetched.Messages() {
			about, err := message.Metadata()
			if delivered++; err != nil || about.Sequence.Consumer != delivered {
				return last // one went astray
			}
			last = about.Sequence.Stream
			visit(last, message.Data())
		}
		if delivered-before < uint64(batch) {
			break
		}
	}
	return last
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
