package jetstream

import (
	"context"
	"errors"
	"fmt"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/internal/store/storecodec"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// readAhead is how many bytes a read asks for at a time, besides room for the largest message.
const readAhead = 1 << 20

// Load reads every command from the server, in order.
func (s *Store) Load(ctx context.Context) (records []mailbox.Record, err error) {
	err = s.inTurn(ctx, func() error {
		return s.retry(ctx, func() (err error) {
			records, err = s.read(ctx)
			return err
		})
	})
	return records, err
}

func (s *Store) refresh(ctx context.Context) (err error) {
	if s.stale {
		_, err = s.read(ctx)
	}
	return err
}

// read returns the stream's commands, and makes the index agree with them.
func (s *Store) read(ctx context.Context) ([]mailbox.Record, error) {
	state, err := s.state(ctx)
	if err != nil {
		return nil, err
	}
	fresh := index{doubts: s.index.doubts}
	fresh.reset(state.FirstSeq, state.LastSeq)
	var records []mailbox.Record
	if state.Msgs > 0 {
		err = s.scan(ctx, func(position uint64, data []byte) error {
			record, err := storecodec.Decode(data)
			if err != nil {
				return final{fmt.Errorf("message %d of stream %s is %w", position, s.name, err)}
			}
			if !fresh.holds(record.ID) {
				records = append(records, record)
			}
			fresh.add(record.ID, position)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if uint64(len(fresh.occupied)) != state.Msgs || fresh.last != state.LastSeq {
		return nil, errors.New("the stream changed while it was being read")
	}
	s.index, s.stale = fresh, false
	s.index.settleDoubts()
	return records, nil
}

// scan visits each message. In a cluster a follower that is behind may serve
// them, so where they end is the leader's to say.
func (s *Store) scan(ctx context.Context, visit func(position uint64, data []byte) error) error {
	end, err := ask(ctx, func(ctx context.Context) (*natsjs.RawStreamMsg, error) {
		return s.stream.GetLastMsgForSubject(ctx, s.name)
	})
	if err != nil {
		return err
	}
	reader, err := ask(ctx, func(ctx context.Context) (natsjs.Consumer, error) {
		return s.stream.CreateConsumer(ctx, natsjs.ConsumerConfig{
			AckPolicy: natsjs.AckNonePolicy, MemoryStorage: true, InactiveThreshold: patience,
		})
	})
	if err != nil {
		return err
	}
	// Should this fail, the server drops the idle consumer by itself.
	defer tell(ctx, func(ctx context.Context) error { return s.stream.DeleteConsumer(ctx, reader.CachedInfo().Name) })

	messages, err := reader.Messages(natsjs.PullMaxBytes(readAhead + int(s.conn.MaxPayload())))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for position := uint64(0); position < end.Sequence; {
		message, err := messages.Next(natsjs.NextMaxWait(answerWait))
		if err != nil {
			return err
		}
		about, err := message.Metadata()
		if err != nil {
			return err
		}
		position = about.Sequence.Stream
		if err := visit(position, message.Data()); err != nil {
			return err
		}
	}
	return nil
}
