package jetstream_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func listAside(t *testing.T, store mailbox.Quarantine) []mailbox.Unreadable {
	t.Helper()
	list, err := store.ListAside(t.Context())
	require.NoError(t, err)
	return list
}

func TestAMessageThatIsNoCommandIsSetAsideAndTheRestLoad(t *testing.T) {
	config := jetstream.Config{URL: serveJetStream(t)}
	store := open(t, config)
	put(t, store, "a")
	js, streams := operator(t, config.URL)
	_, err := js.Publish(t.Context(), streams[0].Config.Subjects[0], []byte("hello"))
	require.NoError(t, err)
	put(t, store, "b")

	store = open(t, config)
	assert.Equal(t, []string{"a", "b"}, held(t, store))
	aside := listAside(t, store)
	require.Len(t, aside, 1)
	assert.Equal(t, "hello", string(aside[0].Data))
	assert.Equal(t, "not a stored command", aside[0].Cause)
	require.NoError(t, store.Discard(t.Context(), []string{aside[0].ID}))
	assert.Empty(t, listAside(t, store))
}

func TestTheLargestCommandCanBeSetAsideAndKeepsItsStream(t *testing.T) {
	store := open(t, jetstream.Config{URL: serveJetStream(t)})
	large := mailbox.Record{ID: "large", Data: make([]byte, 1<<20-100)}
	_, err := store.Put(t.Context(), []mailbox.Record{large})
	require.NoError(t, err)
	cause := strings.Repeat("x", 1000)
	require.NoError(t, store.SetAside(t.Context(), large.ID, errors.New(cause)))

	deleted, err := store.DeleteIfEmpty(t.Context())
	require.NoError(t, err)
	assert.False(t, deleted)
	assert.True(t, assert.ObjectsAreEqual([]mailbox.Unreadable{{Record: large, Cause: cause}}, listAside(t, store)))
}
