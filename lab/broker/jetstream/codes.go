package jetstream

import (
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// The server's error codes for which the client has no names.
const (
	accountResourcesExceeded natsjs.ErrorCode = 10002
	insufficientResources    natsjs.ErrorCode = 10023
	tooManyStreams           natsjs.ErrorCode = 10027
	storageResourcesExceeded natsjs.ErrorCode = 10047
	storeFailed              natsjs.ErrorCode = 10077 // a full stream, but a failing disk too
	maxBytesRequired         natsjs.ErrorCode = 10113
)

func hasCode(err error, codes ...natsjs.ErrorCode) bool {
	answer, ok := errors.AsType[*natsjs.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode)
}

func full(err error) bool {
	return hasCode(err, accountResourcesExceeded, insufficientResources, storageResourcesExceeded) ||
		hasCode(err, storeFailed) && strings.Contains(err.Error(), "maximum")
}

func neverSent(err error) bool {
	return errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrReconnectBufExceeded) || errors.Is(err, nats.ErrConnectionClosed)
}

// refused tells whether an answer proves that the message was not stored.
func refused(err error) bool {
	return full(err) || errors.Is(err, natsjs.ErrNoStreamResponse) || overtaken(err) ||
		hasCode(err, natsjs.JSErrCodeStreamMessageExceedsMaximum)
}

// overtaken tells whether a publish was refused because another had taken its place.
func overtaken(err error) bool {
	return hasCode(err, natsjs.JSErrCodeStreamWrongLastSequence, natsjs.JSErrCodeStreamWrongLastSequenceConstant)
}

// words is what the server said, without the client's account of the request.
// It reads text, because the client does not wrap every answer.
func words(err error) string {
	if _, said, ok := strings.Cut(err.Error(), "description="); ok {
		return said
	}
	return err.Error()
}
