package durable_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "commands.db") }

func open(t testing.TB, path string, options ...durable.Option) *durable.DB {
	t.Helper()
	db, err := durable.Open(path, options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func commands(ids ...string) (records []mailbox.Record) {
	for _, id := range ids {
		records = append(records, mailbox.Record{ID: id, Data: make([]byte, 100)})
	}
	return records
}

func put(t testing.TB, store mailbox.Store, ids ...string) {
	t.Helper()
	_, err := store.Put(t.Context(), commands(ids...))
	assert.NoError(t, err)
}

func held(t testing.TB, store mailbox.Store) (ids []string) {
	t.Helper()
	records, err := store.Load(t.Context())
	require.NoError(t, err)
	for _, r := range records {
		ids = append(ids, r.ID)
	}
	return ids
}

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, strconv.Itoa(i))
	}
	return ids
}

func TestAQueueHonoursTheStoreContract(t *testing.T) {
	for name, options := range map[string][]durable.Option{"unbounded": nil, "bounded": {durable.MaxBytes(200_000)}} {
		t.Run(name, func(t *testing.T) {
			labtest.TestStore(t, func(t *testing.T) mailbox.Store { return open(t, newPath(t), options...).Queue("q") })
		})
	}
}

func TestQueuesStayApartWhateverTheirNames(t *testing.T) {
	path, want := newPath(t), map[string]int{}
	db := open(t, path)
	for _, name := range []string{"", "a", "a\x00", "ab", "run 1/命令", strings.Repeat("x", 16<<10)} {
		put(t, db.Queue(name), "shared", "of "+name)
		want[name] = 2
	}
	require.NoError(t, db.Close())

	db = open(t, path)
	assert.Equal(t, want, must(db.Backlog()))
	for name := range want {
		assert.Equal(t, []string{"shared", "of " + name}, held(t, db.Queue(name)))
		require.NoError(t, db.Queue(name).Remove(t.Context(), []string{"shared"}))
	}
	_, err := db.Queue(strings.Repeat("x", 16<<10+1)).Put(t.Context(), commands("a"))
	assert.ErrorContains(t, err, "the limit is 16384")
}

func TestAnEmptiedQueueLeavesNothingBehind(t *testing.T) {
	path := newPath(t)
	db := open(t, path)
	sizeAfter := func(runs int) int64 {
		for run := range runs {
			queue := db.Queue(fmt.Sprint(runs, run, strings.Repeat("-", 4000)))
			put(t, queue, "a", "b")
			require.NoError(t, queue.Remove(t.Context(), []string{"a", "b"}))
		}
		return must(os.Stat(path)).Size()
	}
	assert.Equal(t, sizeAfter(5), sizeAfter(50))
	assert.Empty(t, must(db.Backlog()))
}

func TestOrderIdentityAndTheBoundCarryOverARestart(t *testing.T) {
	path, roomForThree := newPath(t), durable.MaxBytes(400)
	db := open(t, path, roomForThree)
	put(t, db.Queue("q"), "a", "b", "c")
	require.NoError(t, db.Queue("q").Remove(t.Context(), []string{"a"}))
	require.NoError(t, db.Close())

	queue := open(t, path, roomForThree).Queue("q")
	n, err := queue.Put(t.Context(), commands("c", "a", "d"))
	assert.Equal(t, 2, n)
	assert.ErrorIs(t, err, mailbox.ErrStoreFull)
	assert.Equal(t, []string{"b", "c", "a"}, held(t, queue))
}

func TestOpenCreatesTheFolderAndNothingButTheFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	open(t, filepath.Join(dir, "commands.db"))
	assert.Len(t, must(os.ReadDir(dir)), 1)
}

func TestALimitOfZeroIsRefused(t *testing.T) {
	for _, option := range []durable.Option{durable.MaxBytes(0), durable.MaxWaiting(0)} {
		_, err := durable.Open(newPath(t), option)
		assert.ErrorContains(t, err, "above zero")
	}
}

func count(state *durable.State) error {
	state.Set("count", append(state.Get("count"), '|'))
	return nil
}

func TestAnEffectHappensOnceHoweverOftenItIsDelivered(t *testing.T) {
	path := newPath(t)
	var applied atomic.Int32
	for range 2 {
		db := open(t, path)
		var deliveries sync.WaitGroup
		for i := range 100 {
			deliveries.Go(func() {
				if must(db.Once(t.Context(), strconv.Itoa(i%10), count)) {
					applied.Add(1)
				}
			})
		}
		deliveries.Wait()
		assert.Len(t, must(db.Value(t.Context(), "count")), 10)
		require.NoError(t, db.Close())
	}
	assert.EqualValues(t, 10, applied.Load())
}

func TestAFailedEffectLeavesNoTraceAndCanBeTriedAgain(t *testing.T) {
	db := open(t, newPath(t))
	for want, fail := range map[string]func(*durable.State) error{
		"no funds":                func(*durable.State) error { return errors.New("no funds") },
		"the effect panicked: oh": func(*durable.State) error { panic("oh") },
		"an empty key":            func(s *durable.State) error { s.Set("", []byte("x")); return nil },
	} {
		applied, err := db.Once(t.Context(), "a", func(s *durable.State) error { return errors.Join(count(s), fail(s)) })
		assert.False(t, applied)
		assert.ErrorContains(t, err, want)
	}
	assert.True(t, must(db.Once(t.Context(), "a", count)))
	assert.Equal(t, "|", string(must(db.Value(t.Context(), "count"))))
}

func TestAForgottenIDAppliesAgainAndANilValueDeletes(t *testing.T) {
	db := open(t, newPath(t))
	must(db.Once(t.Context(), "a", count))
	require.NoError(t, db.Forget(t.Context(), []string{"a", "unknown", ""}))
	assert.NotNil(t, must(db.Value(t.Context(), "count")))
	assert.True(t, must(db.Once(t.Context(), "a", func(s *durable.State) error { s.Set("count", nil); return nil })))
	assert.Nil(t, must(db.Value(t.Context(), "count")))
}

// format1 is a store as users have it on disk. Never write it anew.
func format1(t testing.TB) []byte { return must(os.ReadFile("../../testdata/format1/store.db")) }

func format1Commands() (records []mailbox.Record) {
	for i := range 120 {
		if i%4 != 1 { // those were removed
			records = append(records, mailbox.Record{
				ID: fmt.Sprint("command-", i), Class: "refund", Tenant: "北京", Key: fmt.Sprint("order-", i%7), Seq: uint64(i),
				At: time.Unix(1_800_000_000+int64(i), 500).UTC(), Data: []byte(strings.Repeat("payload ", 1+i*i%11+i/119*700)),
			})
		}
	}
	return records
}

func assertWholeFormat1(t *testing.T, db *durable.DB) {
	ctx := context.Background()
	assert.Equal(t, map[string]int{"billing": 90, "audit": 1}, must(db.Backlog()))
	assert.Equal(t, format1Commands(), must(db.Queue("billing").Load(ctx)))
	assert.Equal(t, commands("only"), must(db.Queue("audit").Load(ctx)))
	assert.False(t, must(db.Once(ctx, "command-1", count)))
	assert.Equal(t, "||", string(must(db.Value(ctx, "count"))))
}

func TestAStoreOfFormat1OpensWhole(t *testing.T) {
	db := open(t, writeFile(t, format1(t)))
	assertWholeFormat1(t, db)
	put(t, db.Queue("audit"), "new")
	assert.Equal(t, []string{"only", "new"}, held(t, db.Queue("audit")))
}
