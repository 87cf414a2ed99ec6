//go:build linux || darwin

package durable_test

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// stopGrowth has the system refuse to make any file of this process larger than path.
func stopGrowth(t *testing.T, path string) (resume func()) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	lowered := syscall.Rlimit{Cur: uint64(must(os.Stat(path)).Size()), Max: limit.Max}
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &lowered))
	return func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }
}

func TestAFullDiskRejectsWhatDoesNotFitAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		db := open(t, path)
		queue := db.Queue("q")
		_, err := queue.Put(t.Context(), []mailbox.Record{{ID: "a", Data: make([]byte, 2<<20)}, {ID: "b"}})
		require.NoError(t, err)
		huge := []mailbox.Record{{ID: "huge", Data: make([]byte, 5<<20)}}
		putHuge := func() {
			n, err := queue.Put(t.Context(), huge)
			assert.Zero(t, n)
			assert.ErrorIs(t, err, mailbox.ErrStoreFull)
			assert.NotErrorIs(t, err, mailbox.ErrUncertain)
		}

		before, resume := must(os.ReadFile(path)), stopGrowth(t, path)
		putHuge()
		assertUntouched(t, path, before)
		behindAStall(t, db, func() { assert.NoError(t, queue.Remove(t.Context(), []string{"a"})) }, putHuge)()
		n, err := queue.Put(t.Context(), slices.Concat(commands("c", "d"), huge, commands("e")))
		assert.Equal(t, 2, n, "those before the one that does not fit")
		assert.ErrorIs(t, err, mailbox.ErrStoreFull)
		resume()

		must(queue.Put(t.Context(), huge))
		require.NoError(t, db.Close())
		assert.Equal(t, []string{"b", "c", "d", "huge"}, held(t, open(t, path).Queue("q")))
	})
}
