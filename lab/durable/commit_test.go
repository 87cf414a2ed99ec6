package durable_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// stall holds up the committer, as a slow disk would, for a minute of a bubble's time.
func stall(ctx context.Context, db *durable.DB) error {
	_, err := db.Once(ctx, "stall", func(*durable.State) error { time.Sleep(time.Minute); return nil })
	return err
}

// behindAStall makes the calls while a commit is under way, and returns once they all wait.
func behindAStall(t *testing.T, db *durable.DB, calls ...func()) (finished func()) {
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, stall(t.Context(), db)) })
	for _, call := range calls {
		synctest.Wait()
		running.Go(call)
	}
	synctest.Wait()
	return running.Wait
}

func commitsIn(t *testing.T, path string) int {
	bolt := must(bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true}))
	defer bolt.Close()
	tx := must(bolt.Begin(false))
	defer tx.Rollback()
	return tx.ID()
}

func TestWaitingPutsAndRemovalsOfAllQueuesShareOneCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		db := open(t, path)
		put(t, db.Queue("old"), "done")
		require.NoError(t, db.Close())
		before := commitsIn(t, path)

		db = open(t, path)
		calls := []func(){func() { assert.NoError(t, db.Queue("old").Remove(t.Context(), []string{"done"})) }}
		for _, name := range numbered(64) {
			calls = append(calls, func() { put(t, db.Queue(name), "a") })
		}
		behindAStall(t, db, calls...)()
		assert.Len(t, must(db.Backlog()), 64)
		require.NoError(t, db.Close())
		assert.Equal(t, before+2, commitsIn(t, path), "one for the stall, and one for all that waited")
	})
}

func TestALoneCallerWaitsForNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		put(t, open(t, newPath(t)).Queue("q"), "a")
		assert.Zero(t, time.Since(start))
	})
}

func TestOneWriterTooManyIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, newPath(t), durable.MaxWaiting(2))
		queue := db.Queue("q")
		finished := behindAStall(t, db, func() { put(t, queue, "a") }, func() { put(t, queue, "b") })
		_, err := queue.Put(t.Context(), commands("c"))
		assert.ErrorIs(t, err, mailbox.ErrStoreFull)
		finished()
		assert.Equal(t, []string{"a", "b"}, held(t, queue))
	})
}

func TestAWriterThatGivesUpBeforeItsCommitIsCertainlyNotStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, newPath(t))
		finished := behindAStall(t, db)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := db.Queue("q").Put(ctx, commands("a"))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotErrorIs(t, err, mailbox.ErrUncertain)
		finished()
		assert.Empty(t, held(t, db.Queue("q")))
	})
}

func TestAWriterThatGivesUpDuringItsCommitIsToldThatItIsUncertain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, newPath(t))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, stall(ctx, db), mailbox.ErrUncertain)
		assert.False(t, must(db.Once(t.Context(), "stall", count)), "it was committed after all")
	})
}

func TestCloseCommitsWhatWaitsAndRefusesWhatFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		db := open(t, path)
		finished := behindAStall(t, db, func() { put(t, db.Queue("q"), "a") }, func() { assert.NoError(t, db.Close()) })
		_, err := db.Queue("q").Put(t.Context(), commands("b"))
		assert.ErrorIs(t, err, durable.ErrClosed)
		finished()
		assert.Equal(t, []string{"a"}, held(t, open(t, path).Queue("q")))
	})
}
