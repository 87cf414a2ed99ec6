package durable_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func quarantine(db *durable.DB, name string) mailbox.Quarantine {
	return db.Queue(name).(mailbox.Quarantine)
}

func TestOnlyACommandOverTheBoundByItselfIsTooLarge(t *testing.T) {
	queue := open(t, newPath(t), durable.MaxBytes(1000)).Queue("q")
	n, err := queue.Put(t.Context(), []mailbox.Record{{ID: "a", Data: make([]byte, 600)}, {ID: "huge", Data: make([]byte, 1000)}})
	assert.Equal(t, 1, n)
	assert.ErrorIs(t, err, mailbox.ErrTooLarge)
	assert.ErrorIs(t, err, mailbox.ErrStoreFull)

	_, err = queue.Put(t.Context(), []mailbox.Record{{ID: "b", Data: make([]byte, 600)}})
	assert.ErrorIs(t, err, mailbox.ErrStoreFull)
	assert.NotErrorIs(t, err, mailbox.ErrTooLarge)
}

func TestWhatIsSetAsideStaysWithItsQueueInOrderOverARestart(t *testing.T) {
	path, ids := newPath(t), numbered(60) // more than a page
	db := open(t, path)
	for _, id := range append(ids, ids[0]) {
		for _, name := range []string{"q", "p", "r"} {
			put(t, db.Queue(name), id)
			require.NoError(t, quarantine(db, name).SetAside(t.Context(), id, errors.New("of "+name)))
		}
	}
	require.NoError(t, quarantine(db, "p").Discard(t.Context(), ids))
	require.NoError(t, db.Close())

	db = open(t, path)
	var want []mailbox.Unreadable
	for _, r := range commands(append(ids, ids[0])...) {
		want = append(want, mailbox.Unreadable{Record: r, Cause: "of q"})
	}
	assert.Equal(t, want, must(quarantine(db, "q").ListAside(t.Context())))
	assert.Empty(t, must(quarantine(db, "p").ListAside(t.Context())))
	assert.Empty(t, must(db.Backlog()))
}

func TestAnEntryThatIsNoCommandIsSetAsideAndTheRestLoad(t *testing.T) {
	key, value := []byte("\x00\x05audit\x00\x00\x00\x00\x00\x00\x00\x00"), []byte("hello")
	path := edited(t, writeFile(t, format1(t)), nil, func(tx *bbolt.Tx) error {
		bucket, sum := tx.Bucket([]byte("commands")), crc32.Checksum(slices.Concat(key, value), crc32.MakeTable(crc32.Castagnoli))
		return errors.Join(bucket.Put(key, binary.BigEndian.AppendUint32(value, sum)), bucket.SetSequence(bucket.Sequence()+uint64(sum)))
	})
	for range 2 {
		db := open(t, path)
		assertWholeFormat1(t, db)
		aside := must(quarantine(db, "audit").ListAside(t.Context()))
		require.Len(t, aside, 1)
		assert.Equal(t, "hello", string(aside[0].Data))
		assert.Equal(t, "not a stored command", aside[0].Cause)
		require.NoError(t, db.Close())
	}
}

func TestSalvageSetsAnAlteredCommandAsideAndTheRestLoad(t *testing.T) {
	path := writeFile(t, bytes.ReplaceAll(format1(t), []byte("command-118"), []byte("commanD-118")))
	_, err := durable.Open(path)
	require.ErrorIs(t, err, durable.ErrDamaged)
	assert.ErrorContains(t, err, "durable.Salvage")
	require.NoError(t, open(t, path, durable.Salvage()).Close())

	billing := quarantine(open(t, path), "billing")
	whole := slices.DeleteFunc(format1Commands(), func(r mailbox.Record) bool { return r.ID == "command-118" })
	assert.Equal(t, whole, must(billing.Load(t.Context())))
	aside := must(billing.ListAside(t.Context()))
	require.Len(t, aside, 1)
	assert.Contains(t, string(aside[0].Data), "commanD-118")
	assert.Equal(t, "it fails its checksum", aside[0].Cause)
}

func TestSalvageChangesNothingInAWholeFile(t *testing.T) {
	path := newPath(t)
	require.NoError(t, os.WriteFile(path, format1(t), 0o600))
	require.NoError(t, open(t, path, durable.Salvage()).Close())
	assertUntouched(t, path, format1(t))
}
