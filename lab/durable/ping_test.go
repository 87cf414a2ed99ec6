package durable_test

import (
	"io/fs"
	"os"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func ping(t *testing.T, db *durable.DB) error {
	return db.Queue("q").(mailbox.Pinger).Ping(t.Context())
}

func TestPingNoticesAFileThatIsRemovedReplacedOrClosed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open file be removed")
	}
	path := newPath(t)
	db := open(t, path)
	require.NoError(t, os.Remove(path))
	assert.ErrorIs(t, ping(t, db), fs.ErrNotExist)
	open(t, path)
	assert.ErrorContains(t, ping(t, db), "another file has taken its place")
	require.NoError(t, db.Close())
	assert.ErrorIs(t, ping(t, db), durable.ErrClosed)
}

func TestPingFindsNothingWrongWithAStoreThatIsOnlyBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, newPath(t), durable.MaxWaiting(1))
		finished := behindAStall(t, db, func() { put(t, db.Queue("q"), "a") })
		assert.NoError(t, ping(t, db))
		finished()
	})
}

func TestAFileThatNoRestartWouldFindAcceptsNothing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open file be removed")
	}
	path := newPath(t)
	db := open(t, path)
	require.NoError(t, os.Remove(path))
	n, err := db.Queue("q").Put(t.Context(), commands("a"))
	assert.Zero(t, n)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
