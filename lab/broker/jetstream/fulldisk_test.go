//go:build pressure && (linux || darwin)

package jetstream_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// limitFiles has the system refuse to write past that size in any file of this process.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: limit.Max}))
	lift = func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }
	t.Cleanup(lift)
	return lift
}

func TestAFullDiskIsNamedAndTheEmbeddedServerCarriesOnWhenRoomReturns(t *testing.T) {
	server := serve(t, natsserver.Options{StoreDir: t.TempDir(), SyncAlways: true})
	store, ids := open(t, jetstream.Config{URL: server.URL()}), numbered(400)
	for _, size := range []uint64{20_000, 60_000} {
		lift := limitFiles(t, size)
		n, err := store.Put(t.Context(), commands(ids...))
		assert.ErrorIs(t, err, mailbox.ErrUncertain, "the server answers none of those that it had been sent")
		assert.ErrorContains(t, err, syscall.EFBIG.Error())
		_, err = store.Put(t.Context(), commands("refused"))
		assert.ErrorIs(t, err, mailbox.ErrStoreFull)
		assert.NotErrorIs(t, err, mailbox.ErrUncertain)

		lift()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			_, err := store.Put(t.Context(), commands(ids[n]))
			assert.NoError(c, err)
		}, time.Minute, 50*time.Millisecond)
		assert.Equal(t, ids[:n+1], held(t, store))
	}
}

func TestARemovalThatMeetsAFullDiskSaysSoAndLosesNothing(t *testing.T) {
	store := open(t, jetstream.Config{URL: serve(t, natsserver.Options{StoreDir: t.TempDir(), SyncAlways: true}).URL()})
	put(t, store, "a", "b")
	lift := limitFiles(t, 1)
	err := store.Remove(t.Context(), []string{"a"})
	lift()
	assert.ErrorIs(t, err, mailbox.ErrStoreFull)
	assert.NotContains(t, err.Error(), "deletion")

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NoError(c, store.Remove(t.Context(), []string{"a"}))
	}, time.Minute, 50*time.Millisecond)
	assert.Equal(t, []string{"b"}, held(t, store))
}
