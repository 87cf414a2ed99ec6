package jetstream_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// serveWith starts a server with these lines in its jetstream block and its one account's.
func serveWith(t *testing.T, serverLimits, accountLimits string) (url string) {
	path := filepath.Join(t.TempDir(), "nats.conf")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `
		listen: "127.0.0.1:-1"
		jetstream { store_dir: %q, %s }
		accounts { shop { users: [{user: app}], jetstream { %s } } }
		no_auth_user: app`, t.TempDir(), serverLimits, accountLimits), 0o600))
	options, err := server.ProcessConfigFile(path)
	require.NoError(t, err)
	options.NoSigs = true
	nats, err := server.NewServer(options)
	require.NoError(t, err)
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	require.True(t, nats.ReadyForConnections(time.Minute))
	return nats.ClientURL()
}

func TestWhatAServerAcceptedLoadsWhateverItsLimitsOnConsumers(t *testing.T) {
	for _, limits := range []string{"max_request_batch: 1000", "max_request_batch: 7", "max_ack_pending: 1"} {
		t.Run(limits, func(t *testing.T) {
			config, ids := jetstream.Config{URL: serveWith(t, "limits {"+limits+"}", "")}, numbered(1200)
			put(t, open(t, config), ids...)
			assert.Equal(t, ids, held(t, open(t, config)))
		})
	}
}

func TestABacklogLoadsWhenNoConsumerIsLeft(t *testing.T) {
	config := jetstream.Config{URL: serveWith(t, "", "max_consumers: 1")}
	store := open(t, config)
	put(t, store, "a", "b", "c")
	js, streams := operator(t, config.URL)
	_, err := js.CreateConsumer(t.Context(), streams[0].Config.Name, natsjs.ConsumerConfig{})
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c"}, held(t, store))
}

func TestAnAccountWithNoRoomForASecondStreamHasAStoreThatSaysSo(t *testing.T) {
	for _, limits := range []string{"max_streams: 1", "max_bytes_required: true"} {
		store := open(t, jetstream.Config{URL: serveWith(t, "", limits), MaxBytes: 1 << 20})
		put(t, store, "a", "b")
		require.NoError(t, store.Remove(t.Context(), []string{"a"}))
		assert.ErrorContains(t, store.SetAside(t.Context(), "b", errors.New("unreadable")), "cannot be set aside")
		assert.Equal(t, []string{"b"}, held(t, store))
		assert.Contains(t, store.String(), "a loss can go unnoticed")
	}
}

func TestAFullServerOrAccountStillRemoves(t *testing.T) {
	for _, url := range []string{serveWith(t, "max_file_store: 20000", ""), serveWith(t, "", "max_file: 20000")} {
		store, ids := open(t, jetstream.Config{URL: url}), numbered(200)
		put(t, store, ids[0])
		n, err := store.Put(t.Context(), commands(ids...))
		require.ErrorIs(t, err, mailbox.ErrStoreFull)
		require.NoError(t, store.Remove(t.Context(), ids[:10]))
		put(t, store, "new")
		assert.Equal(t, append(ids[10:n], "new"), held(t, store))
	}
}

func TestOnlyACommandOverTheBoundByItselfIsTooLarge(t *testing.T) {
	store := open(t, jetstream.Config{URL: serveJetStream(t), MaxBytes: 1000})
	n, err := store.Put(t.Context(), []mailbox.Record{{ID: "a", Data: make([]byte, 600)}, {ID: "huge", Data: make([]byte, 1000)}})
	assert.Equal(t, 1, n)
	assert.ErrorIs(t, err, mailbox.ErrTooLarge)
	assert.ErrorIs(t, err, mailbox.ErrStoreFull)

	_, err = store.Put(t.Context(), []mailbox.Record{{ID: "b", Data: make([]byte, 600)}})
	assert.ErrorIs(t, err, mailbox.ErrStoreFull)
	assert.NotErrorIs(t, err, mailbox.ErrTooLarge)
}
