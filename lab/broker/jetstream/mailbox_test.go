package jetstream_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// openMailbox returns a mailbox and what it handles, which is whole after Shutdown.
func openMailbox(t *testing.T, store mailbox.Store) (*mailbox.Mailbox[string], *[]string) {
	var handled []string
	box, err := mailbox.Open(t.Context(), mailbox.Config[string]{
		Classes: []mailbox.Class{{Name: "orders", Kind: mailbox.Command, Use: mailbox.Durable, Always: true}},
		Store:   store,
		Handle: func(_ context.Context, m mailbox.Message[string]) error {
			handled = append(handled, m.Value)
			return nil
		},
	})
	require.NoError(t, err)
	return box, &handled
}

func TestOversizedCommandsCostTheirNeighboursNothing(t *testing.T) {
	box, handled := openMailbox(t, open(t, jetstream.Config{URL: serveJetStream(t)}))
	huge := strings.Repeat("x", 2<<20)
	var callers sync.WaitGroup
	for i := range 300 {
		callers.Go(func() {
			if i%60 == 1 {
				assert.ErrorIs(t, box.Put(t.Context(), mailbox.Message[string]{Class: "orders", Value: huge}), mailbox.ErrTooLarge)
			} else {
				assert.NoError(t, box.Put(t.Context(), mailbox.Message[string]{Class: "orders", Value: "small"}))
			}
		})
	}
	callers.Wait()
	_, err := box.Shutdown(t.Context())
	require.NoError(t, err)
	assert.Len(t, *handled, 295)
}

func TestAMailboxRunsTheCommandsAroundOneThatItCannotDecode(t *testing.T) {
	store := open(t, jetstream.Config{URL: serveJetStream(t)})
	records := []mailbox.Record{
		{ID: "1", Class: "orders", Data: []byte(`"before"`)},
		{ID: "2", Class: "orders", Data: []byte(`{"not": "a string"}`)},
		{ID: "3", Class: "orders", Data: []byte(`"after"`)},
	}
	_, err := store.Put(t.Context(), records)
	require.NoError(t, err)

	box, handled := openMailbox(t, store)
	_, err = box.Shutdown(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"before", "after"}, *handled)
	aside := listAside(t, store)
	require.Len(t, aside, 1)
	assert.Equal(t, records[1], aside[0].Record)
}
