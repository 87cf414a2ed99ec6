package durable_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// drainBacklog stores that many megabytes of commands, and removes them.
func drainBacklog(t testing.TB, queue mailbox.Store, megabytes int) {
	ids, data := numbered(megabytes*16), make([]byte, 64<<10)
	for chunk := range slices.Chunk(ids, 256) {
		records := commands(chunk...)
		for i := range records {
			records[i].Data = data
		}
		must(queue.Put(t.Context(), records))
	}
	require.NoError(t, queue.Remove(t.Context(), ids))
}

// wroteFreelist reads bbolt's two header pages for what the last commit did.
func wroteFreelist(file []byte) bool {
	const freelistAt, transactionAt = 48, 64
	latest, other := file, file[os.Getpagesize():]
	if binary.NativeEndian.Uint64(other[transactionAt:]) > binary.NativeEndian.Uint64(latest[transactionAt:]) {
		latest = other
	}
	return binary.NativeEndian.Uint64(latest[freelistAt:]) != math.MaxUint64
}

func TestCommitsAfterADrainedBacklogDoNotWriteItsFreePages(t *testing.T) {
	path := newPath(t)
	db := open(t, path)
	drainBacklog(t, db.Queue("q"), 2*os.Getpagesize()/1024) // 2,000 pages
	put(t, db.Queue("q"), "a", "b")
	put(t, db.Queue("q"), "c")
	killed := must(os.ReadFile(path))
	assert.False(t, wroteFreelist(killed))
	assert.Equal(t, []string{"a", "b", "c"}, held(t, open(t, writeFile(t, killed)).Queue("q")))

	require.NoError(t, db.Close())
	put(t, open(t, path).Queue("q"), "d")
	assert.False(t, wroteFreelist(must(os.ReadFile(path))), "after reopening")
}

func BenchmarkPutAfterABacklog(b *testing.B) {
	for _, megabytes := range []int{0, 500} {
		b.Run(fmt.Sprintf("drained=%dMB", megabytes), func(b *testing.B) {
			queue := open(b, newPath(b)).Queue("q")
			drainBacklog(b, queue, megabytes)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				put(b, queue, fmt.Sprint(i))
			}
		})
	}
}
