package mailbox_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

var keyedDurable = classes{{Kind: mailbox.Command, Use: mailbox.Durable, Keyed: true}}

// quarantine is a store that can set records aside, unless it cannot remove them.
type quarantine struct {
	store
	aside []mailbox.Unreadable
}

func (q *quarantine) SetAside(ctx context.Context, id string, cause error) error {
	before := q.held()
	if err := q.Remove(ctx, []string{id}); err != nil {
		return err
	}
	for _, r := range before {
		if r.ID == id {
			q.aside = append(q.aside, mailbox.Unreadable{Record: r, Cause: cause.Error()})
		}
	}
	return nil
}

func (q *quarantine) ListAside(context.Context) ([]mailbox.Unreadable, error) { return q.aside, nil }
func (q *quarantine) Discard(context.Context, []string) error                 { return errDown }

func (s *store) failRemovals(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeErr = err
}

// failZero fails the value 0 after a second, and gives the others to handle.
func failZero(handle func(context.Context, message) error) func(context.Context, message) error {
	return func(ctx context.Context, m message) error {
		if m.Value == 0 {
			time.Sleep(time.Second)
			return errDown
		}
		return handle(ctx, m)
	}
}

func putKeys(t *testing.T, box *mailbox.Mailbox[int], keys ...string) {
	for value, key := range keys {
		require.NoError(t, box.Put(t.Context(), message{Value: value, Key: key}))
	}
}

var takers = map[string]func(context.Context, message, error) error{
	"set aside":     nil,
	"dead-lettered": func(context.Context, message, error) error { return nil },
}

func TestACommandStartsOnlyWhenAFailureBeforeItIsDurable(t *testing.T) {
	for order, c := range map[string]config{"by key": {Classes: keyedDurable, Workers: 4}, "of a lone worker": {Classes: durableCommands}} {
		for name, taker := range takers {
			t.Run(order+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var s quarantine
					stored := -1
					c.Store, c.DeadLetter = &s, taker
					c.Handle = failZero(func(context.Context, message) error {
						stored = len(s.held())
						return nil
					})
					box := open(t, c)
					putKeys(t, box, "a", "a")
					drain(t, box)
					assert.Equal(t, 1, stored, "a crash would replay the first after the second")
				})
			})
		}
	}
}

func TestAFailureThatTheStoreCannotWriteHoldsItsKeyAndNoOther(t *testing.T) {
	for name, taker := range takers {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var (
					s quarantine
					h handler
				)
				s.failRemovals(mailbox.ErrStoreFull)
				box := open(t, config{Classes: keyedDurable, Store: &s, Handle: failZero(h.handle), DeadLetter: taker})
				putKeys(t, box, "a", "a", "b")
				time.Sleep(time.Hour)
				now := box.Snapshot()
				assert.Equal(t, mailbox.Counts{Offered: 3, Stored: 3, Completed: 1, Waiting: 2}, now.Counts)
				assert.Equal(t, 1, now.Kept)
				assert.ErrorIs(t, now.StoreErr, mailbox.ErrStoreFull)

				s.failRemovals(nil)
				time.Sleep(time.Minute + time.Second)
				now = box.Snapshot()
				assert.Equal(t, mailbox.Counts{Offered: 3, Stored: 3, Completed: 2, Failed: 1}, now.Counts)
				assert.NoError(t, now.StoreErr)
				assert.Equal(t, []int{2, 1}, valuesOf(h.done))
				assert.Empty(t, s.held())
			})
		})
	}
}

func TestAFailedCommandStaysInAStoreThatCannotSetItAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			s store
			h handler
		)
		box := open(t, config{Classes: keyedDurable, Store: &s, Handle: failZero(h.handle)})
		putKeys(t, box, "a", "a", "b")
		left, err := box.Shutdown(t.Context())
		assert.ErrorIs(t, err, errDown)
		assert.Equal(t, mailbox.Leftover[int]{Kept: 2}, left)
		assert.Equal(t, 1, box.Snapshot().Kept)

		drain(t, open(t, config{Classes: keyedDurable, Store: &s, Handle: h.handle}))
		assert.Equal(t, []int{2, 0, 1}, valuesOf(h.done))
	})
}

func TestACommandThatWasPutTwiceIsSetAsideOnlyIfItsLastDeliveryFails(t *testing.T) {
	for failures, wantAside := range map[int]int{1: 0, 2: 1} {
		synctest.Test(t, func(t *testing.T) {
			s := fileStore(t)
			box := open(t, config{Classes: durableCommands, Store: s, Handle: func(context.Context, message) error {
				time.Sleep(time.Second)
				records, err := s.Load(t.Context())
				assert.Len(t, records, 1)
				if failures--; failures >= 0 {
					return errDown
				}
				return err
			}})
			for range 2 {
				require.NoError(t, box.Put(t.Context(), message{ID: "1"}))
			}
			drain(t, box)
			assert.Equal(t, wantAside, box.Snapshot().SetAside)
		})
	}
}

func TestACommandThatIsPutBackRunsEvenIfItsCopyCannotBeDiscarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h handler
		s := &quarantine{aside: []mailbox.Unreadable{{Record: mailbox.Record{ID: "good", Data: []byte("1")}}, {Record: mailbox.Record{ID: "bad"}}}}
		box := open(t, config{Classes: durableCommands, Store: s, Handle: h.handle})
		assert.ErrorContains(t, box.PutBack(t.Context(), "good", "bad"), `decoding stored message "bad"`)
		assert.ErrorIs(t, box.PutBack(t.Context(), "good"), errDown)
		drain(t, box)
		assert.Equal(t, []int{1}, valuesOf(h.done))
	})
}

func TestAFailureOfTheStoreUsesUpNoAttempt(t *testing.T) {
	for _, cause := range []error{mailbox.ErrStoreFull, mailbox.ErrUncertain, mailbox.ErrStoreFailed} {
		for _, requeue := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				var mended atomic.Bool
				box := open(t, config{
					Classes: durableCommands, Store: new(store), Requeue: requeue,
					Handle: func(context.Context, message) error {
						if mended.Load() {
							return nil
						}
						return fmt.Errorf("crediting: %w", cause)
					},
					OnFail: func(message, error) {},
				})
				put(t, box, 1, 2)
				time.Sleep(10 * time.Minute)
				assert.ErrorIs(t, box.Snapshot().StoreErr, cause)
				mended.Store(true)
				drain(t, box)
				assert.Equal(t, mailbox.Counts{Offered: 2, Stored: 2, Completed: 2}, box.Snapshot().Counts)
				assert.NoError(t, box.Snapshot().StoreErr)
			})
		}
	}
}

func TestAnErrorThatNoWaitCanCureIsTheMessages(t *testing.T) {
	for _, cause := range []error{mailbox.Permanent(mailbox.ErrStoreFull), fmt.Errorf("%w: %w", mailbox.ErrTooLarge, mailbox.ErrStoreFull)} {
		synctest.Test(t, func(t *testing.T) {
			box := open(t, config{Classes: durableCommands, Store: new(quarantine), Handle: func(context.Context, message) error { return cause }})
			put(t, box, 1)
			drain(t, box)
			assert.Equal(t, 1, box.Snapshot().SetAside)
		})
	}
}

func TestAStoreThatNeverRecoversCannotHangShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := durable.Open(t.TempDir() + "/effects.db")
		require.NoError(t, err)
		require.NoError(t, db.Close())
		var s quarantine
		box := open(t, config{Classes: durableCommands, Store: &s, Handle: func(ctx context.Context, m message) error {
			_, err := db.Once(ctx, m.ID, func(*durable.State) error { return nil })
			return err
		}})
		put(t, box, 1, 2, 3)
		began := time.Now()
		left, err := box.Shutdown(context.Background())
		assert.Less(t, time.Since(began), 5*time.Second)
		assert.ErrorIs(t, err, durable.ErrClosed)
		assert.Equal(t, mailbox.Leftover[int]{Kept: 3}, left)
		assert.Len(t, s.held(), 3)
	})
}

func TestReplayWaitsForOpensResultToBeAssigned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var box atomic.Pointer[mailbox.Mailbox[int]]
		s := &store{records: []mailbox.Record{{ID: "1", Data: []byte("1")}}}
		opened := open(t, config{Classes: durableCommands, Store: s, Handle: func(context.Context, message) error {
			return box.Load().SetWorkers(2)
		}})
		time.Sleep(50 * time.Millisecond)
		box.Store(opened)
		time.Sleep(time.Second)
		assert.Equal(t, mailbox.Counts{Replayed: 1, Completed: 1}, opened.Snapshot().Counts)
	})
}

func TestAStoreOfYourOwnServesOneMailboxAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var box *mailbox.Mailbox[int]
		c := config{Classes: durableCommands, Store: new(store), Handle: func(ctx context.Context, _ message) error {
			_, _ = box.Shutdown(ctx)
			return nil
		}}
		box = open(t, c)
		_, err := mailbox.Open(t.Context(), c)
		assert.ErrorIs(t, err, mailbox.ErrInUse)

		put(t, box, 1)
		time.Sleep(time.Minute)
		open(t, c)
	})
}

func TestEveryRejectionIsCountedAndDeclared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu      sync.Mutex
			reasons []string
		)
		box, err := mailbox.Open(t.Context(), mailbox.Config[any]{
			Classes: classes{durableCommands[0], {Name: "hint", Kind: mailbox.Hint}}, Store: new(store),
			Bound:  mailbox.Bound{Messages: 1, Bytes: 100, WhenFull: mailbox.Wait},
			Handle: func(ctx context.Context, _ mailbox.Message[any]) error { return sleep(ctx, time.Hour) },
			OnShed: func(_ mailbox.Message[any], why mailbox.Reason) {
				mu.Lock()
				defer mu.Unlock()
				reasons = append(reasons, why.String())
			},
		})
		require.NoError(t, err)
		reject := func(ctx context.Context, m mailbox.Message[any]) {
			assert.ErrorIs(t, box.Put(ctx, m), mailbox.ErrRejected)
		}
		reject(t.Context(), mailbox.Message[any]{Class: "typo"})
		reject(t.Context(), mailbox.Message[any]{Value: make(chan int)})
		reject(t.Context(), mailbox.Message[any]{Value: make(chan int), Class: "hint"})
		reject(within(t, 0), mailbox.Message[any]{})
		require.NoError(t, box.Put(t.Context(), mailbox.Message[any]{}))
		go reject(t.Context(), mailbox.Message[any]{})
		synctest.Wait()
		_, _ = box.Shutdown(within(t, time.Second))
		reject(t.Context(), mailbox.Message[any]{})

		assert.Equal(t, []string{"invalid", "invalid", "invalid", "canceled", "shut down", "shut down"}, reasons)
		assert.Equal(t, mailbox.Counts{Offered: 7, Stored: 1, Rejected: 6, Handling: 1}, box.Snapshot().Counts)
	})
}

func TestAnOnShedThatPutsIsNotCalledWithoutEnd(t *testing.T) {
	var box *mailbox.Mailbox[int]
	box = open(t, config{Handle: alwaysFail, OnShed: func(m message, _ mailbox.Reason) { _ = box.Put(t.Context(), m) }})
	drain(t, box)
	assert.ErrorIs(t, box.Put(t.Context(), message{}), mailbox.ErrClosed)
	assert.EqualValues(t, 2, box.Snapshot().Rejected)
}
