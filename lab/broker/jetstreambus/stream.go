package jetstreambus

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/wire"
)

// The server's codes for a stream whose size does not suit its account.
const (
	maxBytesRequired  jetstream.ErrorCode = 10113
	overStreamLimit   jetstream.ErrorCode = 10122
	overStorage       jetstream.ErrorCode = 10047
	overNodeResources jetstream.ErrorCode = 10023
	noSuitablePeers   jetstream.ErrorCode = 10005
)

// The range of what a run reserves on an account that insists, if the address does not say.
const mostReserved, leastReserved = 1 << 30, 1 << 20

func (b *broker) streamConfig() jetstream.StreamConfig {
	prefix := strings.TrimSuffix(wire.Topic(b.setup.Run, "all", "."), "all")
	return jetstream.StreamConfig{
		Name: plainName(prefix + "events"), Subjects: []string{prefix + "*"},
		Retention: jetstream.InterestPolicy, Storage: jetstream.FileStorage, Replicas: b.replicas,
	}
}

// createStream gives the stream a size only if the address or the account asks for one.
// The account's limits and what others have reserved are found by asking for less each time.
func (b *broker) createStream(ctx context.Context) error {
	err := b.createWithin(ctx, b.maxBytes)
	if codeOf(err) != maxBytesRequired {
		return err
	}
	for size := int64(mostReserved); size >= leastReserved; size /= 2 {
		switch err = b.createWithin(ctx, size); codeOf(err) {
		case overStreamLimit, overStorage, overNodeResources, noSuitablePeers:
		default:
			return err
		}
	}
	return err
}

func (b *broker) createWithin(ctx context.Context, maxBytes int64) (err error) {
	if maxBytes > 0 {
		// The scenario did not ask for this limit, so it must refuse events and not discard them.
		b.config.MaxBytes, b.config.Discard = maxBytes, jetstream.DiscardNew
	}
	b.stream, err = b.js.CreateStream(ctx, b.config)
	return err
}

func codeOf(err error) jetstream.ErrorCode {
	if reply, ok := errors.AsType[*jetstream.APIError](err); ok {
		return reply.ErrorCode
	}
	return 0
}
