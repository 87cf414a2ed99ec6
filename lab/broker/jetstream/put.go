package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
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
// A full stream or disk gives [mailbox.ErrStoreFull], and a command that could
// never fit [mailbox.ErrTooLarge].
func (s *Store) Put(ctx context.Context, records []mailbox.Record) (n int, err error) {
	err = s.inTurn(ctx, func(ctx context.Context) error {
		err := s.change(ctx, func() error {
			for err := error(nil); ; err = s.publish(ctx, records[n:]) {
				for n < len(records) && s.index.holds(records[n].ID) {
					n++
				}
				if err != nil || n == len(records) {
					return err
				}
			}
		})
		if n > 0 && !s.stale {
			if _, err := s.notes.writeManifest(ctx, manifest{Held: s.index.occupied}); errors.Is(err, mailbox.ErrInUse) {
				n = 0 // the successor may have read the stream before they landed
				return fmt.Errorf("%w: %w", mailbox.ErrUncertain, err)
			} else if err != nil {
				s.suspectDisk = true // the commands are stored all the same, and the next manifest lists them
			}
		}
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
	if s.index.corrupt > 0 {
		// After a crash the server would cut its file at the corrupt message, and this command with it.
		return final{fmt.Errorf("%w: %s takes no new command until those that it holds are done", ErrDamaged, s.name)}
	}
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
		if limit := s.config.MaxBytes; limit > 0 && int64(len(data)) > limit {
			unsent = final{fmt.Errorf("%w: it has %d bytes and the limit is %d, so for it the %w", mailbox.ErrTooLarge, len(data), limit, mailbox.ErrStoreFull)}
			break
		}
		answer, err := s.js.PublishAsync(s.name, data, natsjs.WithExpectLastSequence(after), noRetry)
		if err != nil {
			if unsent = err; !neverSent(err) {
				s.index.doubt(r.ID, after+1)
			}
			break
		}
		flights, bytes = append(flights, flight{r.ID, after + 1, answer}), bytes+len(data)
	}
	for _, f := range flights {
		_, err := natsconn.Await(ctx, f.answer)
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
	case errors.Is(err, nats.ErrMaxPayload), natsconn.HasCode(err, natsjs.JSErrCodeStreamMessageExceedsMaximum):
		return final{fmt.Errorf("%w: it is larger than the server allows: %w", mailbox.ErrTooLarge, err)}
	default:
		return err
	}
}
