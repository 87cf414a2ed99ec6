package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/internal/store/storecodec"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// What may be unacknowledged at once: enough to keep the server's disk busy,
// and little enough that a slow one syncs it all within answerWait.
const (
	windowMessages = 128
	windowBytes    = 4 << 20
)

// Put stores records in order, and returns how many the server acknowledged.
// A full stream gives [mailbox.ErrStoreFull].
func (s *Store) Put(ctx context.Context, records []mailbox.Record) (n int, err error) {
	err = s.inTurn(ctx, func() error {
		err := s.retry(ctx, func() error {
			for err := s.refresh(ctx); ; err = s.publish(ctx, records[n:]) {
				for n < len(records) && s.index.holds(records[n].ID) && !s.stale {
					n++
				}
				if err != nil || n == len(records) {
					return err
				}
			}
		})
		if err != nil && slices.ContainsFunc(records[n:], func(r mailbox.Record) bool { return s.index.inDoubt(r.ID) }) {
			s.stale = true
			// The cause is not wrapped, lest a caller see ErrStoreFull and reject.
			return errors.Join(fmt.Errorf("%w: %v", mailbox.ErrUncertain, err), ctx.Err())
		}
		return err
	})
	return n, err
}

// A flight is a publish that has been sent.
type flight struct {
	id       string
	position uint64
	answer   natsjs.PubAckFuture
}

// publish sends a window of the records that are not stored yet, and waits for the answers.
//
// Each message demands the position after the one before. So once the server
// refuses one, it refuses the rest, and what is stored is always a prefix. A
// Nats-Msg-Id header would do less, and harm: for two minutes after a command
// was removed, it would have the server acknowledge that ID and store nothing.
func (s *Store) publish(ctx context.Context, records []mailbox.Record) error {
	var (
		flights       []flight
		bytes         int
		unsent, first error
	)
	window := windowMessages
	if len(s.index.doubts) > 0 {
		window = 1 // a straggler could take the first one's place, and let the rest in
	}
	for _, r := range records {
		if len(flights) == window || bytes >= windowBytes || ctx.Err() != nil {
			unsent = ctx.Err()
			break
		}
		if s.index.holds(r.ID) || slices.ContainsFunc(flights, func(f flight) bool { return f.id == r.ID }) {
			continue
		}
		data, after := storecodec.Append(nil, r), s.index.last+uint64(len(flights))
		answer, err := s.js.PublishAsync(s.name, data, natsjs.WithExpectLastSequence(after), natsjs.WithRetryAttempts(0))
		if err != nil {
			if unsent = err; !neverSent(err) {
				s.index.doubt(r.ID, after+1)
			}
			break
		}
		flights, bytes = append(flights, flight{r.ID, after + 1, answer}), bytes+len(data)
	}
	for _, f := range flights {
		err := f.await(ctx)
		switch {
		case err == nil && first == nil:
			s.index.add(f.id, f.position)
		case !refused(err):
			s.index.doubt(f.id, f.position)
		}
		first = cmp.Or(first, err)
	}
	s.index.settleDoubts()

	switch err := cmp.Or(first, unsent); {
	case full(err):
		return final{fmt.Errorf("%w: %w", mailbox.ErrStoreFull, err)}
	case errors.Is(err, nats.ErrMaxPayload), hasCode(err, natsjs.JSErrCodeStreamMessageExceedsMaximum):
		return final{fmt.Errorf("%w: it is larger than the server allows: %w", mailbox.ErrTooLarge, err)}
	default:
		return err
	}
}

func (f flight) await(ctx context.Context) error {
	select {
	case <-f.answer.Ok():
		return nil
	case err := <-f.answer.Err():
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// The server's error codes for which the client has no names.
const (
	accountResourcesExceeded natsjs.ErrorCode = 10002
	insufficientResources    natsjs.ErrorCode = 10023
	storageResourcesExceeded natsjs.ErrorCode = 10047
	storeFailed              natsjs.ErrorCode = 10077 // a full stream, but a failing disk too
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
	return full(err) || errors.Is(err, natsjs.ErrNoStreamResponse) || hasCode(err,
		natsjs.JSErrCodeStreamMessageExceedsMaximum,
		natsjs.JSErrCodeStreamWrongLastSequence,
		natsjs.JSErrCodeStreamWrongLastSequenceConstant)
}
