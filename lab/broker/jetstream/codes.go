package jetstream

import (
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
)

func full(err error) bool {
	return natsconn.HasCode(err, natsconn.AccountResourcesExceeded, natsconn.InsufficientResources, natsconn.StorageResourcesExceeded) ||
		natsconn.HasCode(err, natsconn.StoreFailed) && strings.Contains(err.Error(), "maximum")
}

func neverSent(err error) bool {
	return errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrConnectionClosed)
}

// refused tells whether an answer proves that the message was not stored.
func refused(err error) bool {
	return full(err) || errors.Is(err, natsjs.ErrNoStreamResponse) || overtaken(err) ||
		natsconn.HasCode(err, natsjs.JSErrCodeStreamMessageExceedsMaximum)
}

// overtaken tells whether a publish was refused because another had taken its place.
func overtaken(err error) bool {
	return natsconn.HasCode(err, natsjs.JSErrCodeStreamWrongLastSequence, natsjs.JSErrCodeStreamWrongLastSequenceConstant)
}

// words is what the server said, without the client's account of the request.
// It reads text, because the client does not wrap every answer.
func words(err error) string {
	if _, said, ok := strings.Cut(err.Error(), "description="); ok {
		return said
	}
	return err.Error()
}
