package jetstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// plainly rewords the error in which the client blames the buffer that it was told not to have.
func plainly(err error) error {
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return errors.New("not connected")
	}
	return err
}

// noRetry leaves it to the store, which first finds out what was stored.
var noRetry = natsjs.WithRetryAttempts(0)

// final marks an error that another attempt would not cure.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// inTurn runs call with the index to itself.
func (s *Store) inTurn(ctx context.Context, call func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return s.named(err)
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return s.named(call(eachRequest{ctx}))
	case <-ctx.Done():
		return s.named(ctx.Err())
	}
}

func (s *Store) retryInTurn(ctx context.Context, attempt func(context.Context) error) error {
	return s.inTurn(ctx, func(ctx context.Context) error { return s.retry(ctx, func() error { return attempt(ctx) }) })
}

// change retries a write, each time with an index that is up to date.
func (s *Store) change(ctx context.Context, write func() error) error {
	return s.retry(ctx, func() error {
		if err := s.notes.lease.check(""); err != nil {
			return err
		}
		if err := s.checkDisk(ctx); err != nil {
			return err
		}
		var err error
		if s.stale {
			_, err = s.read(ctx)
		}
		if err == nil {
			err = write()
		}
		s.suspectDisk = s.suspectDisk || err != nil && !errors.As(err, new(final))
		return err
	})
}

// retry repeats attempt until it succeeds or fails for good. After any other
// failure, nothing is assumed about the stream.
func (s *Store) retry(ctx context.Context, attempt func() error) error {
	var giveUp <-chan time.Time
	for {
		err := attempt()
		if err == nil || errors.As(err, new(final)) {
			return err
		}
		s.stale = true
		err = plainly(err)
		if s.conn.IsClosed() {
			return err
		}
		if giveUp == nil {
			giveUp = time.After(patience)
		}
		select {
		case <-time.After(retryPause):
		case <-giveUp:
			return fmt.Errorf("still failing after %v: %w", patience, err)
		case <-ctx.Done():
			if errors.Is(err, ctx.Err()) {
				return err
			}
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
	}
}

// eachRequest hides a context's deadline, though it still ends at it. The client then gives
// each request answerWait. A cluster that has just lost a node does not say so: it is silent.
type eachRequest struct{ context.Context }

func (eachRequest) Deadline() (_ time.Time, set bool) { return }
