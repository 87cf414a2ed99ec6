package durable_test

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

const pageSize = 4096 // of the format 1 store

func writeFile(t testing.TB, content []byte) (path string) {
	path = newPath(t)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func edited(t *testing.T, path string, options *bbolt.Options, edit func(*bbolt.Tx) error) string {
	bolt := must(bbolt.Open(path, 0o600, options))
	require.NoError(t, bolt.Update(edit))
	require.NoError(t, bolt.Close())
	return path
}

func assertUntouched(t *testing.T, path string, before []byte) {
	t.Helper()
	assert.True(t, bytes.Equal(before, must(os.ReadFile(path))), "the file was changed")
}

func TestAStoreThatCannotBeTrustedIsRefusedAndLeftAsItWas(t *testing.T) {
	ours := func() string { return writeFile(t, format1(t)) }
	theirs := func(options *bbolt.Options) string {
		return edited(t, newPath(t), options, func(tx *bbolt.Tx) error { _, err := tx.CreateBucket([]byte("users")); return err })
	}
	readOnly, locked := ours(), ours()
	require.NoError(t, os.Chmod(readOnly, 0o400))
	open(t, locked)

	for name, c := range map[string]struct {
		path string
		is   error
		says string
	}{
		"read-only":      {readOnly, fs.ErrPermission, "read-only"},
		"locked":         {locked, durable.ErrLocked, "in use by another process"},
		"empty":          {writeFile(t, nil), durable.ErrDamaged, "empty"},
		"a line of text": {writeFile(t, []byte("name: smoke\n")), durable.ErrDamaged, "not a store"},
		"garbage":        {writeFile(t, bytes.Repeat([]byte("garbage"), 9000)), durable.ErrDamaged, "not a store"},
		"one page long":  {writeFile(t, format1(t)[:pageSize]), durable.ErrDamaged, "too small"},
		"truncated":      {writeFile(t, format1(t)[:5*pageSize+1]), durable.ErrDamaged, "cut short"},
		"saved as text":  {writeFile(t, bytes.ReplaceAll(format1(t), []byte("\n"), []byte("\r\n"))), durable.ErrDamaged, "damaged"},

		"another program's": {theirs(nil), durable.ErrDamaged, "another program's"},
		// Opening this one for writing would make bbolt add a free list.
		"another program's, unsynced": {theirs(&bbolt.Options{NoFreelistSync: true}), durable.ErrDamaged, "another program's"},

		"a newer format": {edited(t, ours(), nil, func(tx *bbolt.Tx) error {
			return tx.Bucket([]byte("pressurelab")).Put([]byte("format"), []byte("2"))
		}), durable.ErrNewerFormat, "it is format 2 and this version reads format 1"},
		"a command has vanished": {edited(t, ours(), nil, func(tx *bbolt.Tx) error {
			cursor := tx.Bucket([]byte("commands")).Cursor()
			cursor.First()
			return cursor.Delete()
		}), durable.ErrDamaged, "commands do not add up"},
	} {
		t.Run(name, func(t *testing.T) {
			before := must(os.ReadFile(c.path))
			_, err := durable.Open(c.path)
			assert.ErrorIs(t, err, c.is)
			assert.ErrorContains(t, err, c.says)
			assert.ErrorContains(t, err, c.path)
			assertUntouched(t, c.path, before)
		})
	}
}

func TestAFolderIsNotAStore(t *testing.T) {
	_, err := durable.Open(t.TempDir())
	assert.ErrorContains(t, err, "give the path of a file")
}

// refusedOrWhole is the promise about damage. Some of it is harmless, because
// it falls on a free page or on padding.
func refusedOrWhole(t *testing.T, path string, content []byte) (refused bool) {
	require.NoError(t, os.WriteFile(path, content, 0o600))
	db, err := durable.Open(path)
	if err != nil {
		require.ErrorContains(t, err, "the file is") // damaged, or its format digit went up
		assertUntouched(t, path, content)
		return true
	}
	defer db.Close()
	assertWholeFormat1(t, db)
	return false
}

func TestDamageToAnyPageIsRefusedOrHarmless(t *testing.T) {
	path, whole, random := newPath(t), format1(t), rand.NewChaCha8([32]byte{})
	for name, damage := range map[string]func(page []byte){
		"zeroed":      func(page []byte) { clear(page) },
		"overwritten": func(page []byte) { random.Read(page[16:]) },
		"misplaced":   func(page []byte) { copy(page[8:], whole[4*pageSize+8:]) },
		"renumbered":  func(page []byte) { page[0] ^= 1 },
		"miscounted":  func(page []byte) { page[10]-- },
		"endless":     func(page []byte) { page[15] = 0x7f },
		"in a loop":   func(page []byte) { copy(page[24:32], page) },
		"one bit off": func(page []byte) { page[len(bytes.TrimRight(page, "\x00"))/2] ^= 1 },
	} {
		t.Run(name, func(t *testing.T) {
			refusals := 0
			for start := 0; start < len(whole); start += pageSize {
				content := slices.Clone(whole)
				damage(content[start:][:pageSize])
				if refusedOrWhole(t, path, content) {
					refusals++
				}
			}
			assert.Positive(t, refusals)
		})
	}
}

func FuzzDamageIsRefusedOrHarmless(f *testing.F) {
	path, whole := newPath(f), format1(f)
	f.Add(uint8(1), uint16(64), []byte{0xff})
	f.Fuzz(func(t *testing.T, page uint8, offset uint16, patch []byte) {
		content := slices.Clone(whole)
		copy(content[(int(page)*pageSize+int(offset))%len(content):], patch)
		refusedOrWhole(t, path, content)
	})
}

// The checks follow bbolt's layout, and must never cry wolf over what it writes.
func TestAStoreReopensInEveryShapeThatUseGivesIt(t *testing.T) {
	path, ids, random := newPath(t), numbered(3000), rand.New(rand.NewPCG(3, 4))
	for round := range 30 {
		db := open(t, path)
		queue := db.Queue(string(bytes.Repeat([]byte("q"), round%3*700)))
		from := random.IntN(len(ids))
		put(t, queue, ids[from:min(from+300, len(ids))]...)
		done := held(t, queue)
		if round%2 == 0 {
			random.Shuffle(len(done), func(i, j int) { done[i], done[j] = done[j], done[i] })
		}
		require.NoError(t, queue.Remove(t.Context(), done[:min(random.IntN(500), len(done))]))
		require.NoError(t, db.Close())
	}
	open(t, path)
}

func TestAFileCutShortWhileOpenIsAnErrorAndNotACrash(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file shrink")
	}
	for _, size := range []int64{0, 2 * pageSize} {
		path := writeFile(t, format1(t))
		db := must(durable.Open(path))
		require.NoError(t, os.Truncate(path, size))
		_, err := db.Queue("billing").Load(t.Context())
		assert.ErrorIs(t, err, durable.ErrDamaged)
		_, err = db.Queue("billing").Put(t.Context(), commands("a"))
		assert.ErrorIs(t, err, durable.ErrDamaged)
		assert.NotErrorIs(t, err, mailbox.ErrUncertain)
		assert.ErrorIs(t, ping(t, db), durable.ErrDamaged)
		assert.ErrorIs(t, db.Close(), durable.ErrDamaged)
	}
}
