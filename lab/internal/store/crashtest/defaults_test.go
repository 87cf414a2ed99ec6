package crashtest

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

type (
	deposit = mailbox.Message[int]
	config  = mailbox.Config[int]
)

var errDeclined = errors.New("declined")

// A bank keeps its balance in a file, as in the manual, and its commands on either store.
type bank struct {
	t   *testing.T
	db  *durable.DB
	url string // of JetStream, if the commands are there
}

func openBank(t *testing.T, store, dir string) bank {
	db, err := durable.Open(filepath.Join(dir, "store.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	if store == onBolt {
		return bank{t, db, ""}
	}
	server, err := natsserver.Start(natsserver.Options{StoreDir: dir})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return bank{t, db, server.URL()}
}

func inEachBank(t *testing.T, test func(*testing.T, bank)) {
	t.Parallel()
	for _, store := range []string{onBolt, onJetStream} {
		t.Run(store, func(t *testing.T) { test(t, openBank(t, store, t.TempDir())) })
	}
}

// queue returns a new value each time, as another process would have.
func (b bank) queue(name string) mailbox.Quarantine {
	if b.url == "" {
		return b.db.Queue(name).(mailbox.Quarantine)
	}
	store, err := jetstream.Open(b.t.Context(), jetstream.Config{URL: b.url, Name: name})
	require.NoError(b.t, err)
	b.t.Cleanup(func() { store.Close() })
	return store
}

func (b bank) configure(queue string, c config) config {
	c.Classes = []mailbox.Class{{Kind: mailbox.Command, Use: mailbox.Durable}, {Name: "deposit", Kind: mailbox.Command, Use: mailbox.Durable}}
	c.Store = b.queue(queue)
	return c
}

func (b bank) open(queue string, c config, deposits ...deposit) *mailbox.Mailbox[int] {
	box, err := mailbox.Open(b.t.Context(), b.configure(queue, c))
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _, _ = box.Shutdown(b.t.Context()) })
	for _, d := range deposits {
		require.NoError(b.t, box.Put(b.t.Context(), d))
	}
	return box
}

// run opens a mailbox, puts the deposits and lets it finish.
func (b bank) run(queue string, c config, deposits ...deposit) {
	_, err := b.open(queue, c, deposits...).Shutdown(b.t.Context())
	require.NoError(b.t, err)
}

// store leaves the deposits stored and not handled.
func (b bank) store(queue string, deposits ...deposit) {
	ended, end := context.WithCancel(b.t.Context())
	end()
	left, _ := b.open(queue, config{Handle: hang}, deposits...).Shutdown(ended)
	require.Equal(b.t, len(deposits), left.Kept)
}

func hang(ctx context.Context, _ deposit) error {
	<-ctx.Done()
	return ctx.Err()
}

func decline(context.Context, deposit) error { return errDeclined }

func (b bank) credit(ctx context.Context, d deposit) error {
	_, err := b.db.Once(ctx, d.ID, func(state *durable.State) error {
		balance, _ := strconv.Atoi(string(state.Get("balance")))
		state.Set("balance", []byte(strconv.Itoa(balance+d.Value)))
		return nil
	})
	return err
}

func (b bank) value(key string) string {
	value, err := b.db.Value(b.t.Context(), key)
	require.NoError(b.t, err)
	return string(value)
}

func (b bank) aside(queue string) []mailbox.Unreadable {
	aside, err := b.queue(queue).ListAside(b.t.Context())
	require.NoError(b.t, err)
	return aside
}

func (b bank) stored(queue string) []mailbox.Record {
	records, err := b.queue(queue).Load(b.t.Context())
	require.NoError(b.t, err)
	return records
}

func TestACommandThatFailsIsSetAsideWithItsCause(t *testing.T) {
	inEachBank(t, func(t *testing.T, b bank) {
		b.run("errs", config{Handle: decline}, deposit{ID: "1", Value: 10})
		b.run("panics", config{Handle: func(context.Context, deposit) error { panic(errDeclined) }}, deposit{ID: "1", Value: 10})
		for _, queue := range []string{"errs", "panics"} {
			aside := b.aside(queue)
			require.Len(t, aside, 1)
			assert.Equal(t, "10", string(aside[0].Data))
			assert.Contains(t, aside[0].Cause, "declined")
			assert.Empty(t, b.stored(queue))
		}
	})
}

func TestABatchThatFailsIsSetAsideWhole(t *testing.T) {
	inEachBank(t, func(t *testing.T, b bank) {
		b.store("q", make([]deposit, 20)...)
		b.run("q", config{HandleBatch: func(context.Context, []deposit) error { return errDeclined }})
		assert.Len(t, b.aside("q"), 20)
	})
}

func TestACommandThatTheUsersCodeTookIsNotSetAside(t *testing.T) {
	inEachBank(t, func(t *testing.T, b bank) {
		b.run("q", config{Handle: decline, OnFail: func(deposit, error) {}}, deposit{})
		assert.Empty(t, b.aside("q"))
		assert.Empty(t, b.stored("q"))
	})
}

func TestOnceKeepsApartTheCommandsThatShareAnID(t *testing.T) {
	deposits := []deposit{{ID: "1", Value: 1}, {ID: "1", Value: 1, Tenant: "b"}, {ID: "1", Value: 1, Key: "k"}, {ID: "1", Value: 1, Class: "deposit"}}
	inEachBank(t, func(t *testing.T, b bank) {
		batches := config{HandleBatch: func(ctx context.Context, batch []deposit) (err error) {
			for _, d := range batch {
				err = errors.Join(err, b.credit(ctx, d))
			}
			return err
		}}
		for range 2 { // the second time they are repeats
			b.run("one", config{Handle: b.credit}, deposits...)
			b.store("another", deposits...)
			b.run("another", batches)
			assert.Equal(t, "8", b.value("balance"))
		}
		b.run("another", config{Handle: b.credit}, deposits...)
		require.NoError(t, b.credit(t.Context(), deposits[0]), "outside a handler, the ID stands for them all")
		assert.Equal(t, "8", b.value("balance"))

		require.NoError(t, b.db.Forget(t.Context(), []string{"1"}))
		b.run("one", config{Handle: b.credit}, deposits...)
		assert.Equal(t, "12", b.value("balance"))
	})
}

func TestOnceNeitherSkipsNorAppliesAnotherPayloadUnderOneID(t *testing.T) {
	inEachBank(t, func(t *testing.T, b bank) {
		b.run("q", config{Handle: b.credit}, deposit{ID: "1", Value: 1}, deposit{ID: "1", Value: 2})
		assert.Equal(t, "1", b.value("balance"))
		aside := b.aside("q")
		require.Len(t, aside, 1)
		assert.Contains(t, aside[0].Cause, "another payload")
	})
}

func TestAnIDThatIsNotTheMessagesOwnIsOneForTheWholeFile(t *testing.T) {
	inEachBank(t, func(t *testing.T, b bank) {
		bonus := config{Handle: func(ctx context.Context, _ deposit) error { return b.credit(ctx, deposit{ID: "bonus", Value: 5}) }}
		b.run("q", bonus, deposit{Tenant: "a"}, deposit{Tenant: "b"})
		assert.Equal(t, "5", b.value("balance"))
	})
}

func TestAQueueHasOneMailboxAtATime(t *testing.T) {
	inEachBank(t, func(t *testing.T, b bank) {
		first := b.open("q", config{Handle: b.credit}, deposit{Value: 1})
		second := b.configure("q", config{Handle: b.credit})
		second.Store = watchedStore{b.queue("q")}
		_, err := mailbox.Open(t.Context(), second)
		require.ErrorContains(t, err, "another mailbox is open")

		require.NoError(t, first.Put(t.Context(), deposit{Value: 2}))
		_, err = first.Shutdown(t.Context())
		require.NoError(t, err)
		b.run("q", config{Handle: b.credit}, deposit{Value: 4})
		assert.Equal(t, "7", b.value("balance"))
	})
}

func TestAnyIDIsReplayedAsItWasPut(t *testing.T) {
	inEachBank(t, func(t *testing.T, b bank) {
		b.store("probe", deposit{ID: "sku", Value: 1}, deposit{ID: "sku", Value: 2})
		variant := b.stored("probe")[1].ID
		require.True(t, strings.HasPrefix(variant, "sku#"))

		sent := []deposit{{ID: "sku#variant-0123456789abcdef"}, {ID: variant, Value: 3}, {ID: "sku", Value: 1}, {ID: "sku", Value: 2}, {ID: variant, Value: 2}}
		b.store("q", sent...)
		var got []deposit
		b.run("q", config{Handle: func(_ context.Context, d deposit) error {
			got = append(got, deposit{ID: d.ID, Value: d.Value})
			return nil
		}})
		assert.Equal(t, sent, got)
	})
}
