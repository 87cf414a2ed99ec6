package mailbox_test

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func TestWritersShareCommitsAndThoseOverTheBoundAreRejected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s store
		box := open(t, config{Classes: durableCommands, Store: &s, MaxWriters: 60, Handle: (&handler{takes: time.Hour}).handle})
		var rejected atomic.Int64
		var writers sync.WaitGroup
		for range 64 {
			writers.Go(func() {
				if errors.Is(box.Put(t.Context(), message{}), mailbox.ErrRejected) {
					rejected.Add(1)
				}
			})
		}
		writers.Wait()
		assert.EqualValues(t, 4, rejected.Load())
		assert.Len(t, s.held(), 60)
		assert.LessOrEqual(t, s.puts, 2)
	})
}

func TestStoredCommandsComeBackFirstUnderTheSameIDs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s store
		box := open(t, config{Classes: durableCommands, Store: &s, Handle: (&handler{takes: time.Second}).handle})
		put(t, box, 1, 2, 3)
		stored := s.held()
		left, err := box.Shutdown(within(t, 975*time.Millisecond+syncTime))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, mailbox.Leftover[int]{Kept: 2}, left)

		var h handler
		box = open(t, config{Classes: durableCommands, Store: &s, Handle: h.handle})
		put(t, box, 4)
		drain(t, box)
		require.Equal(t, []int{2, 3, 4}, valuesOf(h.done), "1 was removed although the deadline passed meanwhile")
		assert.Equal(t, stored[1].ID, h.done[0].ID)
		assert.Equal(t, stored[1].At, h.done[0].At)
		assert.Empty(t, s.held())
	})
}

func TestADurableClassIsStoredInEveryModeAndLimitedOnlyUnderControl(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s store
		box := open(t, config{
			Classes: classes{{Kind: mailbox.Command, Use: mailbox.Durable, Limit: 2}},
			Store:   &s, Handle: (&handler{takes: time.Hour}).handle,
			Controller: &mailbox.Controller{Enter: mailbox.Thresholds{Queue: 2}},
		})
		put(t, box, 1, 2, 3, 4)
		assert.False(t, box.Snapshot().Controlled)
		assert.Len(t, s.held(), 4)

		time.Sleep(2 * time.Second)
		assert.ErrorIs(t, box.Put(t.Context(), message{Value: 5}), mailbox.ErrRejected)
		left, _ := box.Shutdown(within(t, time.Second))
		assert.Equal(t, mailbox.Leftover[int]{Kept: 4}, left)
		assert.Len(t, s.held(), 4)
	})
}

func TestAStoreThatNoClassWouldUseIsRefused(t *testing.T) {
	_, err := mailbox.Open(t.Context(), config{Store: new(store), Handle: new(handler).handle})
	assert.ErrorContains(t, err, "set Use to Durable")
}

func TestOnlyACertainFailureOfTheStoreIsARejection(t *testing.T) {
	for cause, want := range map[error]mailbox.Counts{
		mailbox.ErrStoreFull: {Offered: 1, Rejected: 1},
		mailbox.ErrUncertain: {Offered: 1, Uncertain: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var declared atomic.Int64
			box := open(t, config{
				Classes: durableCommands, Store: &store{putErr: cause}, Handle: new(handler).handle,
				OnShed: func(message, mailbox.Reason) { declared.Add(1) },
			})
			err := box.Put(t.Context(), message{})
			assert.ErrorIs(t, err, cause)
			assert.Equal(t, want.Rejected == 1, errors.Is(err, mailbox.ErrRejected))
			drain(t, box)
			assert.Equal(t, want, box.Snapshot().Counts)
			assert.Equal(t, want.Rejected, declared.Load())
			assert.ErrorIs(t, box.Snapshot().StoreErr, cause)
		})
	}
}

func TestACallerWhoStopsWaitingIsNotToldThatTheCommandWasRejected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h handler
		box := open(t, config{Classes: durableCommands, Store: new(store), Handle: h.handle})
		ctx := within(t, syncTime/2)
		err := box.Put(ctx, message{Value: 1})
		assert.ErrorIs(t, err, mailbox.ErrUncertain)
		assert.NotErrorIs(t, err, mailbox.ErrRejected)
		assert.ErrorIs(t, box.Put(ctx, message{Value: 2}), mailbox.ErrRejected, "this one never set out")
		drain(t, box)
		assert.Equal(t, []int{1}, valuesOf(h.done))
	})
}

// deafStore ignores its context.
type deafStore struct {
	store
	release chan struct{}
}

func (s *deafStore) Put(_ context.Context, records []mailbox.Record) (int, error) {
	<-s.release
	return len(records), nil
}

func TestAStoreThatNeverAnswersHangsNeitherShutdownNorPut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &deafStore{release: make(chan struct{})}
		defer close(s.release)
		box := open(t, config{Classes: durableCommands, Store: s, Handle: new(handler).handle})
		answer := make(chan error)
		go func() { answer <- box.Put(t.Context(), message{}) }()
		synctest.Wait()
		_, err := box.Shutdown(within(t, time.Second))
		assert.ErrorContains(t, err, "has not returned")
		assert.ErrorIs(t, <-answer, mailbox.ErrUncertain)
	})
}

func TestAFailedCommandIsStillStoredWhileOnFailRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s store
		var heldDuringOnFail int
		box := open(t, config{
			Classes: durableCommands, Store: &s,
			Handle: func(context.Context, message) error { return errors.New("no") },
			OnFail: func(message, error) {
				time.Sleep(time.Second)
				heldDuringOnFail = len(s.held())
			},
		})
		put(t, box, 1)
		drain(t, box)
		assert.Equal(t, 1, heldDuringOnFail)
		assert.Empty(t, s.held())
	})
}

func TestACommandPutAgainFromOnFailStaysInTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s store
		var box *mailbox.Mailbox[int]
		retried := false
		box = open(t, config{
			Classes: durableCommands, Store: &s,
			Handle: func(ctx context.Context, _ message) error {
				if retried {
					return sleep(ctx, time.Minute)
				}
				return errors.New("not now")
			},
			OnFail: func(m message, _ error) {
				retried = true
				assert.NoError(t, box.Put(t.Context(), m))
			},
		})
		put(t, box, 1)
		time.Sleep(time.Second)
		assert.NotEmpty(t, s.held())
		drain(t, box)
		assert.Empty(t, s.held())
	})
}

func TestShutdownSaysWhenFinishedCommandsCouldNotBeRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("read-only file system")
		box := open(t, config{Classes: durableCommands, Store: &store{removeErr: broken}, Handle: new(handler).handle})
		put(t, box, 1)
		_, err := box.Shutdown(within(t, time.Minute))
		assert.ErrorIs(t, err, broken)
	})
}

func TestAStoreThatDoesNotFitTheConfigurationIsLeftAlone(t *testing.T) {
	for want, record := range map[string]mailbox.Record{
		`stored message "x" needs a class "gone"`: {ID: "x", Class: "gone", Data: []byte("1")},
		`decoding stored message "x"`:             {ID: "x", Data: []byte("{")},
	} {
		s := &store{records: []mailbox.Record{record}}
		_, err := mailbox.Open(t.Context(), config{Classes: durableCommands, Store: s, Handle: new(handler).handle})
		assert.ErrorContains(t, err, want)
		assert.Len(t, s.held(), 1)
	}
}

func TestAValueThatCannotBeEncodedIsRejected(t *testing.T) {
	box, err := mailbox.Open(t.Context(), mailbox.Config[float64]{
		Classes: durableCommands, Store: new(store),
		Handle: func(context.Context, mailbox.Message[float64]) error { return nil },
	})
	require.NoError(t, err)
	assert.ErrorIs(t, box.Put(t.Context(), mailbox.Message[float64]{Value: math.NaN()}), mailbox.ErrRejected)
	_, err = box.Shutdown(within(t, time.Minute))
	assert.NoError(t, err)
}
