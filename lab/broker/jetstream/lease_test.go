package jetstream_test

import (
	"context"
	"encoding/json"
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// editManifest replaces some fields of the only store's manifest.
func editManifest(t *testing.T, url string, fields map[string]any) natsjs.JetStream {
	js, streams := operator(t, url)
	notes, err := js.Stream(t.Context(), streams[0].Config.Name+"_notes")
	require.NoError(t, err)
	subject := streams[0].Config.Name + "_notes.manifest"
	last, err := notes.GetLastMsgForSubject(t.Context(), subject)
	require.NoError(t, err)
	var manifest map[string]any
	require.NoError(t, json.Unmarshal(last.Data, &manifest))
	for name, value := range fields {
		manifest[name] = value
	}
	data, err := json.Marshal(manifest)
	require.NoError(t, err)
	_, err = js.Publish(t.Context(), subject, data)
	require.NoError(t, err)
	return js
}

func TestAMailboxThatDoesNotAnswerIsReplacedAndThenStops(t *testing.T) {
	t.Parallel()
	config := jetstream.Config{URL: serveJetStream(t)}
	frozen, err := mailbox.Open(t.Context(), mailbox.Config[string]{
		Classes: []mailbox.Class{{Name: "orders", Kind: mailbox.Command, Use: mailbox.Durable}},
		Store:   open(t, config),
		Handle: func(ctx context.Context, _ mailbox.Message[string]) error {
			<-ctx.Done()
			return ctx.Err()
		},
	})
	require.NoError(t, err)
	order := func(value string) mailbox.Message[string] {
		return mailbox.Message[string]{Class: "orders", Value: value}
	}
	require.NoError(t, frozen.Put(t.Context(), order("before")))
	js := editManifest(t, config.URL, map[string]any{"owner": "silent"})
	_, err = js.Conn().SubscribeSync("silent")
	require.NoError(t, err)
	require.NoError(t, js.Conn().Flush())

	successor, handled := openMailbox(t, open(t, config))
	assert.ErrorIs(t, frozen.Put(t.Context(), order("unsure")), mailbox.ErrInUse)
	assert.ErrorIs(t, frozen.Put(t.Context(), order("refused")), mailbox.ErrClosed)
	_, err = frozen.Shutdown(t.Context())
	assert.ErrorIs(t, err, mailbox.ErrInUse)

	require.NoError(t, successor.Put(t.Context(), order("after")))
	_, err = successor.Shutdown(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"before", "after"}, *handled)
}

func TestAnotherClientsWriteDoesNotCostAMailboxItsStream(t *testing.T) {
	config := jetstream.Config{URL: serveJetStream(t)}
	box, handled := openMailbox(t, open(t, config))
	tool := open(t, config)
	put(t, tool, "a")
	require.NoError(t, tool.Remove(t.Context(), []string{"a"}))
	require.NoError(t, box.Put(t.Context(), mailbox.Message[string]{Class: "orders", Value: "mine"}))
	_, err := box.Shutdown(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"mine"}, *handled)
}

func TestARemovalThatWasCutShortIsFinished(t *testing.T) {
	config := jetstream.Config{URL: serveJetStream(t)}
	store := open(t, config)
	put(t, store, "slow", "older", "newer", "waiting")
	js, streams := operator(t, config.URL)
	stream, err := js.Stream(t.Context(), streams[0].Config.Name)
	require.NoError(t, err)

	// As a crash leaves it when the second of two deletions was the first to land.
	editManifest(t, config.URL, map[string]any{"held": [][2]int{{1, 1}, {4, 4}}, "removing": [][2]int{{2, 3}}})
	require.NoError(t, stream.DeleteMsg(t.Context(), 3))

	assert.Equal(t, []string{"slow", "waiting"}, held(t, open(t, config)))
	_, err = stream.GetMsg(t.Context(), 2)
	assert.ErrorIs(t, err, natsjs.ErrMsgNotFound)
}

func TestARemovalSaysWhatItWillDeleteOneByOne(t *testing.T) {
	url := serveJetStream(t)
	store := open(t, jetstream.Config{URL: url})
	put(t, store, "slow", "older", "newer", "waiting")
	require.NoError(t, store.Remove(t.Context(), []string{"older", "newer"}))

	js, streams := operator(t, url)
	notes, err := js.Stream(t.Context(), streams[0].Config.Name+"_notes")
	require.NoError(t, err)
	manifest, err := notes.GetLastMsgForSubject(t.Context(), streams[0].Config.Name+"_notes.manifest")
	require.NoError(t, err)
	assert.JSONEq(t, `{"held": [[1, 1], [4, 4]], "removing": [[2, 3]]}`, string(manifest.Data))
}
