package natsserver_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func join(t *testing.T, o natsserver.Options) *nats.Conn {
	server, err := natsserver.Start(o)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := nats.Connect(server.URL())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestEachServerGetsALoopbackPortOfItsOwn(t *testing.T) {
	a, b := join(t, natsserver.Options{}), join(t, natsserver.Options{})
	assert.Regexp(t, `^nats://127\.0\.0\.1:\d+$`, a.ConnectedUrl())
	assert.NotEqual(t, a.ConnectedUrl(), b.ConnectedUrl())
}

func TestASmallPendingLimitCapsTheMessageSizeToo(t *testing.T) {
	assert.EqualValues(t, 64<<10, join(t, natsserver.Options{PendingBytes: 64 << 10}).MaxPayload())
}

func TestJetStreamKeepsItsFilesInTheStoreDirectory(t *testing.T) {
	dir := t.TempDir()
	js, err := jetstream.New(join(t, natsserver.Options{StoreDir: dir, SyncAlways: true}))
	require.NoError(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "commands"})
	require.NoError(t, err)
	assert.DirExists(t, filepath.Join(dir, "jetstream", "$G", "streams", "commands"))
}

func TestAStoreThatCannotBeMadeIsAnErrorWithItsCause(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := natsserver.Start(natsserver.Options{StoreDir: file})
	assert.ErrorContains(t, err, "JetStream")
}

// The lock is the system's and belongs to an open file, so a second server in
// this process meets it as another process would.
func TestASecondServerOnOneStoreDirectoryIsRefusedUntilTheFirstHasClosed(t *testing.T) {
	options := natsserver.Options{StoreDir: filepath.Join(t.TempDir(), "new")}
	first, err := natsserver.Start(options)
	require.NoError(t, err)
	defer first.Close()

	_, err = natsserver.Start(options)
	assert.ErrorIs(t, err, natsserver.ErrLocked)
	assert.ErrorContains(t, err, options.StoreDir)

	first.Close()
	join(t, options)
}
