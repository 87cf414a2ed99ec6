package jetstream_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// A publish is one that the relay has caught on its way to the server.
type publish struct {
	bytes          []byte
	client, server net.Conn
}

func (p publish) deliver()          { p.server.Write(p.bytes) }
func (p publish) disconnectClient() { p.client.Close() }

var isCommand = regexp.MustCompile(`HPUB pressurelab_\w+ `).Match

// openThroughRelay opens a store whose traffic passes through the test. Each
// function sent to traps decides the fate of one publish.
func openThroughRelay(t *testing.T, config jetstream.Config) (store *jetstream.Store, traps chan<- func(publish)) {
	target := strings.TrimPrefix(serveJetStream(t), "nats://")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })

	set := make(chan func(publish), 1)
	forward := func(client, server net.Conn) {
		buffer := make([]byte, 64<<10)
		for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
			if len(set) > 0 && isCommand(buffer[:n]) {
				(<-set)(publish{bytes.Clone(buffer[:n]), client, server})
			} else {
				server.Write(buffer[:n])
			}
		}
	}
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			if !assert.NoError(t, err) {
				return
			}
			context.AfterFunc(t.Context(), func() { client.Close(); server.Close() })
			running.Go(func() { io.Copy(client, server) })
			running.Go(func() { forward(client, server) })
		}
	})
	config.URL = "nats://" + listener.Addr().String()
	return open(t, config), set
}

func TestACommandWhoseAcknowledgementIsLostIsStoredOnce(t *testing.T) {
	store, traps := openThroughRelay(t, jetstream.Config{})
	traps <- func(p publish) { p.disconnectClient(); p.deliver() }
	put(t, store, "a")
	assert.Empty(t, traps)
	assert.Equal(t, []string{"a"}, held(t, store))
}

func TestAPublishThatArrivesAfterItsRetryIsNotStoredAgain(t *testing.T) {
	store, traps := openThroughRelay(t, jetstream.Config{})
	late := make(chan publish, 1)
	traps <- func(p publish) { p.disconnectClient(); late <- p }
	put(t, store, "a")
	require.NoError(t, store.Remove(t.Context(), []string{"a"}))

	original := <-late
	traps <- func(next publish) { next.server.Write(original.bytes); next.deliver() }
	put(t, store, "b")
	assert.Equal(t, []string{"b"}, held(t, store))
}

func TestGivingUpOnAnUnansweredPublishIsUncertainAndSafeToRepeat(t *testing.T) {
	store, traps := openThroughRelay(t, jetstream.Config{})
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	late := make(chan publish, 1)
	traps <- func(p publish) { late <- p; giveUp() }
	n, err := store.Put(ctx, commands("a"))
	assert.Zero(t, n)
	assert.ErrorIs(t, err, mailbox.ErrUncertain)
	assert.ErrorIs(t, err, context.Canceled)

	// It lands at the worst moment: after the store has looked, and found nothing.
	original := <-late
	traps <- func(next publish) { original.deliver(); next.deliver() }
	put(t, store, "b", "c", "a")
	assert.Equal(t, []string{"a", "b", "c"}, held(t, store))
}

func TestAFullStreamDoesNotRejectACommandThatMayYetLand(t *testing.T) {
	store, traps := openThroughRelay(t, jetstream.Config{MaxMessages: 1})
	put(t, store, "a")
	traps <- publish.disconnectClient
	_, err := store.Put(t.Context(), commands("b"))
	assert.ErrorIs(t, err, mailbox.ErrUncertain)
	assert.NotErrorIs(t, err, mailbox.ErrStoreFull)

	require.NoError(t, store.Remove(t.Context(), []string{"a"}))
	put(t, store, "c")
	_, err = store.Put(t.Context(), commands("b"))
	assert.ErrorIs(t, err, mailbox.ErrStoreFull, "another command took its place, which ends the doubt")
}
