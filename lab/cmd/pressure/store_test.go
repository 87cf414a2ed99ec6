package main

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
)

const (
	durable = brief + " --set subscriber.policy.command.use=durable"
	// The subscriber is still busy with its first event when the run ends.
	unfinished = durable + " --set subscriber.service=5s --set drain=500ms --set subscriber.policy.command.admit=publisher"
)

// closedAddress is a loopback port that was ours a moment ago.
func closedAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func TestAnEmbeddedBusAndStoreLeaveNothingBehind(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	r := pressure(t, durable+" --bus nats --store nats --json -").requireStatus(t, passed).report(t)

	assert.Equal(t, "embedded NATS", r.Environment.Bus)
	assert.Contains(t, r.Environment.Store, "synced the command to disk")
	assert.Positive(t, r.Total.Subscribers["subscriber"].DurableAdmitted)
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAFolderKeepsWhatAnEarlierRunLeft(t *testing.T) {
	folder := t.TempDir()
	pressure(t, unfinished+" --store", folder)

	assert.Contains(t, pressure(t, durable+" --store", folder).requireStatus(t, passed).stderr, "an earlier run left")
}

func TestARunRemovesOnlyItsOwnStreamAndOnlyWhenEmpty(t *testing.T) {
	server, err := natsserver.Start(natsserver.Options{StoreDir: t.TempDir()})
	require.NoError(t, err)
	defer server.Close()
	conn, err := nats.Connect(server.URL())
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	streams := func() (names []string) {
		for name := range js.StreamNames(t.Context()).Name() {
			names = append(names, name)
		}
		return names
	}
	url := strings.Replace(server.URL(), "://", "://me:hunter2@", 1)

	said := pressure(t, unfinished+" --store", url).stderr
	kept := streams()
	require.Len(t, kept, 2, "the commands and their notes")
	assert.Contains(t, said, kept[0]+" still holds commands")

	finished := pressure(t, durable+" --json - --store", url, "--bus", url).requireStatus(t, passed)
	assert.Equal(t, kept, streams())
	assert.NotContains(t, said+finished.stdout+finished.stderr, "hunter2")
}

func TestAnUnreachableServerIsNamed(t *testing.T) {
	address := closedAddress(t)

	pressure(t, durable+" --bus nats://"+address).assertRefused(t, address)
	pressure(t, durable+" --store nats://"+address).assertRefused(t, address)
}

func TestADeadStoreIsNoticedThoughNoClassIsDurable(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())

	got := pressure(t, "--profile smoke --store nats://"+listener.Addr().String())

	assert.Contains(t, got.requireStatus(t, couldNotRun).stderr, "--store")
}
