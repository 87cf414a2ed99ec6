package mailbox_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func fileStore(t *testing.T, options ...durable.Option) mailbox.Store {
	db, err := durable.Open(filepath.Join(t.TempDir(), "store.db"), options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db.Queue("q")
}

// stalled opens a mailbox whose handler completes nothing.
func stalled[T any](t *testing.T, classes classes, store mailbox.Store) *mailbox.Mailbox[T] {
	box, err := mailbox.Open(t.Context(), mailbox.Config[T]{
		Classes: classes, Store: store,
		Handle: func(ctx context.Context, _ mailbox.Message[T]) error { return sleep(ctx, time.Hour) },
	})
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = box.Shutdown(t.Context()) })
	return box
}

func TestAValueThatCouldNotBeReadBackIsRejected(t *testing.T) {
	type order struct{ Cause error }
	box := stalled[order](t, durableCommands, new(store))
	err := box.Put(t.Context(), mailbox.Message[order]{Value: order{errDown}})
	assert.ErrorIs(t, err, mailbox.ErrRejected)
	assert.ErrorContains(t, err, "could not be read back")
	assert.NoError(t, box.Put(t.Context(), mailbox.Message[order]{}))
}

func TestAnUnreadableRecordIsSetAsideAndTheRestRun(t *testing.T) {
	s := fileStore(t)
	_, err := s.Put(t.Context(), []mailbox.Record{{ID: "a", Data: []byte("1")}, {ID: "b", Data: []byte("{")}, {ID: "c", Data: []byte("3")}})
	require.NoError(t, err)
	var h handler
	for range 2 {
		box := open(t, config{Classes: durableCommands, Store: s, Handle: h.handle})
		drain(t, box)
		assert.Equal(t, 1, box.Snapshot().Unreadable)
	}
	assert.Equal(t, []int{1, 3}, valuesOf(h.done))
	aside, err := s.(mailbox.Quarantine).ListAside(t.Context())
	require.NoError(t, err)
	require.Len(t, aside, 1)
	assert.Equal(t, "{", string(aside[0].Data))
}

func TestDifferentMessagesWithOneIDAreEachStored(t *testing.T) {
	two := classes{durableCommands[0], {Name: "other", Kind: mailbox.Command, Use: mailbox.Durable}}
	s := fileStore(t)
	sent := []message{{ID: "1"}, {ID: "1", Class: "other"}, {ID: "1", Tenant: "b"}, {ID: "1", Key: "k"}, {ID: "1", Value: 2}}
	box := stalled[int](t, two, s)
	for range 2 { // the second time they are repeats
		for _, m := range sent {
			require.NoError(t, box.Put(t.Context(), m))
		}
	}
	_, _ = box.Shutdown(within(t, 0))

	var h handler
	drain(t, open(t, config{Classes: two, Store: s, Handle: h.handle}))
	for i := range h.done {
		h.done[i].At, h.done[i].Size = time.Time{}, 0
	}
	assert.Equal(t, sent, h.done)
	records, err := s.Load(t.Context())
	require.NoError(t, err)
	assert.Empty(t, records)
}

func TestAnIDIsNotFreeWhileTheStoreMayStillHaveItsRecord(t *testing.T) {
	for name, s := range map[string]*store{"unremoved": {removeErr: errDown}, "uncertain": {putErr: mailbox.ErrUncertain}} {
		synctest.Test(t, func(t *testing.T) {
			box := open(t, config{Classes: durableCommands, Store: s, Handle: (&handler{takes: time.Second}).handle})
			_ = box.Put(t.Context(), message{ID: "1", Value: 1})
			time.Sleep(time.Minute)
			s.mu.Lock()
			s.putErr = nil
			s.mu.Unlock()
			require.NoError(t, box.Put(t.Context(), message{ID: "1", Value: 2}))
			held := s.held()
			assert.NotEqual(t, "1", held[len(held)-1].ID, name)
		})
	}
}

func TestACommandThatDoesNotFitTakesNoOthersWithIt(t *testing.T) {
	box := stalled[string](t, durableCommands, fileStore(t, durable.MaxBytes(100_000)))
	require.NoError(t, box.Put(t.Context(), mailbox.Message[string]{Value: strings.Repeat("x", 60_000)}))
	var writers sync.WaitGroup
	for i := range 300 {
		writers.Go(func() {
			size, want := 5, error(nil)
			switch i % 20 {
			case 1:
				size, want = 60_000, mailbox.ErrStoreFull
			case 11:
				size, want = 200_000, mailbox.ErrStoreFull // and ErrTooLarge, if the store is asked
			}
			err := box.Put(t.Context(), mailbox.Message[string]{Value: strings.Repeat("x", size)})
			assert.ErrorIs(t, err, want)
			assert.Equal(t, want != nil, errors.Is(err, mailbox.ErrRejected))
		})
	}
	writers.Wait()
	assert.EqualValues(t, 271, box.Snapshot().Stored)
}

type deadServer struct{ store }

func (*deadServer) Ping(context.Context) error { return errDown }

func TestPingFindsAServerThatDiedWhileNothingWasPut(t *testing.T) {
	assert.ErrorIs(t, stalled[int](t, durableCommands, new(deadServer)).Ping(t.Context()), errDown)
	assert.NoError(t, stalled[int](t, durableCommands, new(store)).Ping(t.Context()))
}
