package natsconn

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// The server's error codes for which the client has no names.
const (
	AccountResourcesExceeded jetstream.ErrorCode = 10002
	NoSuitablePeers          jetstream.ErrorCode = 10005
	InsufficientResources    jetstream.ErrorCode = 10023
	TooManyStreams           jetstream.ErrorCode = 10027
	StorageResourcesExceeded jetstream.ErrorCode = 10047
	StoreFailed              jetstream.ErrorCode = 10077 // a full stream, but a failing disk too
	MaxBytesRequired         jetstream.ErrorCode = 10113
	OverStreamLimit          jetstream.ErrorCode = 10122
)

// HasCode reports whether err is an answer of the server's with one of those codes.
func HasCode(err error, codes ...jetstream.ErrorCode) bool {
	answer, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode)
}

// Await returns the server's answer to a publish.
func Await(ctx context.Context, publish jetstream.PubAckFuture) (*jetstream.PubAck, error) {
	select {
	case ack := <-publish.Ok():
		return ack, nil
	case err := <-publish.Err():
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// What one fetch asks for: far less than makes a server cut a connection off.
const (
	fetchMessages = 1000
	FetchBytes    = 16 << 20
)

// Read visits in order the messages that a new consumer of a stream finds there, and
// acknowledges none. largest is the size that each is allowed in a fetch.
func Read(ctx context.Context, stream jetstream.Stream, config jetstream.ConsumerConfig, largest int64, visit func(position uint64, data []byte)) error {
	config.AckPolicy, config.MemoryStorage = jetstream.AckNonePolicy, true
	reader, err := stream.CreateConsumer(ctx, config)
	if err != nil {
		return err
	}
	info := reader.CachedInfo()
	defer stream.DeleteConsumer(ctx, info.Name) // or else it expires

	batch := min(fetchMessages, int(max(1, FetchBytes/max(1, largest))), cmp.Or(info.Config.MaxRequestBatch, fetchMessages))
	for delivered := uint64(0); delivered < info.NumPending && ctx.Err() == nil; {
		fetched, err := reader.FetchNoWait(min(batch, int(info.NumPending-delivered)))
		if err != nil {
			return err
		}
		before := delivered
		for m := range fetched.Messages() {
			about, err := m.Metadata()
			if delivered++; err != nil || about.Sequence.Consumer != delivered {
				return errors.New("a message went astray")
			}
			visit(about.Sequence.Stream, m.Data())
		}
		if fetched.Error() != nil || delivered == before {
			return fetched.Error()
		}
	}
	return ctx.Err()
}
