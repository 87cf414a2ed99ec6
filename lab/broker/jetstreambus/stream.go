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

// createStream gives a stream a size only if the address or the account asks for one.
// The account's limits and what others have reserved are found by asking for less each time.
func (b *broker) createStream(ctx context.Context, config *jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := b.createWithin(ctx, config, b.maxBytes)
	if codeOf(err) != maxBytesRequired {
		return stream, err
	}
	for size := int64(mostReserved); size >= leastReserved; size /= 2 {
		switch stream, err = b.createWithin(ctx, config, size); codeOf(err) {
		case overStreamLimit, overStorage, overNodeResources, noSuitablePeers:
		default:
			return stream, err
		}
	}
	return nil, err
}

func (b *broker) createWithin(ctx context.Context, config *jetstream.StreamConfig, maxBytes int64) (jetstream.Stream, error) {
	if maxBytes > 0 {
		// The scenario did not ask for this limit, so it must refuse events and not discard them.
		config.MaxBytes, config.Discard = maxBytes, jetstream.DiscardNew
	}
	return b.js.CreateStream(ctx, *config)
}

func codeOf(err error) jetstream.ErrorCode {
	if reply, ok := errors.AsType[*jetstream.APIError](err); ok {
		return reply.ErrorCode
	}
	return 0
}
