package jetstreambus

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
)

// The range of what a run reserves on an account that insists, if the address does not say.
const mostReserved, leastReserved = 1 << 30, 1 << 20

func (b *broker) streamConfig() jetstream.StreamConfig {
	prefix := strings.TrimSuffix(b.Topic("all"), "all")
	return jetstream.StreamConfig{
		Name: plainName(prefix + "events"), Subjects: []string{prefix + "*"},
		Retention: jetstream.InterestPolicy, Storage: jetstream.FileStorage, Replicas: b.replicas,
	}
}

// createStream gives a stream a size only if the address or the account asks for one.
// The account's limits and what others have reserved are found by asking for less each time.
func (b *broker) createStream(ctx context.Context, config *jetstream.StreamConfig) (jetstream.Stream, error) {
	for size := b.maxBytes; ; {
		if size > 0 {
			// The scenario did not ask for this limit, so it must refuse events and not discard them.
			config.MaxBytes, config.Discard = size, jetstream.DiscardNew
		}
		stream, err := b.js.CreateStream(ctx, *config)
		tooLarge := natsconn.HasCode(err, natsconn.OverStreamLimit, natsconn.StorageResourcesExceeded, natsconn.InsufficientResources, natsconn.NoSuitablePeers)
		switch {
		case size == 0 && natsconn.HasCode(err, natsconn.MaxBytesRequired):
			size = mostReserved
		case tooLarge && b.maxBytes == 0 && size > leastReserved:
			size /= 2
		default:
			return stream, err
		}
	}
}
