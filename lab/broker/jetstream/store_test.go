package jetstream_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t testing.TB, options natsserver.Options) *natsserver.Server {
	server, err := natsserver.Start(options)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server
}

// serveJetStream does not sync each message: a client cannot tell, except by the wait.
func serveJetStream(t testing.TB) (url string) {
	return serve(t, natsserver.Options{StoreDir: t.TempDir()}).URL()
}

func open(t testing.TB, config jetstream.Config) *jetstream.Store {
	store, err := jetstream.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func commands(ids ...string) (records []mailbox.Record) {
	for _, id := range ids {
		records = append(records, mailbox.Record{ID: id, Data: make([]byte, 100)})
	}
	return records
}

func put(t testing.TB, store mailbox.Store, ids ...string) {
	t.Helper()
	n, err := store.Put(t.Context(), commands(ids...))
	require.NoError(t, err)
	require.Equal(t, len(ids), n)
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

// operator returns a plain client of the server, and every stream on it.
func operator(t *testing.T, url string) (js natsjs.JetStream, streams []*natsjs.StreamInfo) {
	conn, err := nats.Connect(url)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err = natsjs.New(conn)
	require.NoError(t, err)
	list := js.ListStreams(t.Context())
	for info := range list.Info() {
		streams = append(streams, info)
	}
	require.NoError(t, list.Err())
	return js, streams
}

func TestAStreamHonoursTheStoreContract(t *testing.T) {
	url := serveJetStream(t)
	for name, config := range map[string]jetstream.Config{
		"unbounded":           {},
		"bounded in messages": {MaxMessages: 150},
		"bounded in bytes":    {MaxBytes: 200_000},
	} {
		t.Run(name, func(t *testing.T) {
			labtest.TestStore(t, func(t *testing.T) mailbox.Store {
				config.URL, config.Name = url, t.Name()
				return open(t, config)
			})
		})
	}
}

func TestAFullStreamRejectsAndEvictsNothing(t *testing.T) {
	store := open(t, jetstream.Config{URL: serveJetStream(t), MaxMessages: 2})
	n, err := store.Put(t.Context(), commands("a", "b", "c", "d"))
	assert.Equal(t, 2, n)
	assert.ErrorIs(t, err, mailbox.ErrStoreFull)
	assert.NotErrorIs(t, err, mailbox.ErrUncertain)
	assert.Equal(t, []string{"a", "b"}, held(t, store))
}

func TestACommandLargerThanTheServerAllowsIsRejected(t *testing.T) {
	store := open(t, jetstream.Config{URL: serveJetStream(t)})
	n, err := store.Put(t.Context(), []mailbox.Record{{ID: "small"}, {ID: "huge", Data: make([]byte, 2<<20)}, {ID: "next"}})
	assert.Equal(t, 1, n)
	assert.ErrorIs(t, err, mailbox.ErrTooLarge)
	assert.ErrorContains(t, err, "larger than the server allows")
	assert.NotErrorIs(t, err, mailbox.ErrUncertain)
	assert.Equal(t, []string{"small"}, held(t, store))
}

func TestCommandsOutliveTheServer(t *testing.T) {
	options := natsserver.Options{StoreDir: t.TempDir(), SyncAlways: true}
	server := serve(t, options)
	store := open(t, jetstream.Config{URL: server.URL(), Name: "billing"})
	put(t, store, "a", "b", "c", "d")
	require.NoError(t, store.Remove(t.Context(), []string{"a", "c"}))
	store.Close()
	server.Close()

	store = open(t, jetstream.Config{URL: serve(t, options).URL(), Name: "billing"})
	put(t, store, "d", "e")
	assert.Equal(t, []string{"b", "d", "e"}, held(t, store))
}

func TestAnyTextNamesAStoreOfItsOwn(t *testing.T) {
	url := serveJetStream(t)
	for _, name := range []string{"", "a.b", "a b", "A.B", "*", ">", "../..", "命令", "заказ", "\xff", strings.Repeat("x", 5000)} {
		store := open(t, jetstream.Config{URL: url, Name: name})
		put(t, store, name)
		assert.Equal(t, []string{name}, held(t, store))
	}
}

func TestOnlyAnEmptyStreamIsDeletedAndOnlyTheStoresOwn(t *testing.T) {
	url := serveJetStream(t)
	ours := open(t, jetstream.Config{URL: url, Name: "ours"})
	open(t, jetstream.Config{URL: url, Name: "theirs"})
	put(t, ours, "a")
	deleted, err := ours.DeleteIfEmpty(t.Context())
	require.NoError(t, err)
	assert.False(t, deleted)
	assert.Equal(t, []string{"a"}, held(t, ours))

	require.NoError(t, ours.Remove(t.Context(), []string{"a"}))
	deleted, err = ours.DeleteIfEmpty(t.Context())
	require.NoError(t, err)
	assert.True(t, deleted)
	_, streams := operator(t, url)
	require.Len(t, streams, 2)
	for _, stream := range streams {
		assert.Contains(t, stream.Config.Name, "theirs")
	}

	_, err = ours.Put(t.Context(), commands("late"))
	assert.ErrorIs(t, err, natsjs.ErrStreamNotFound)
}

func TestRemovingNeverTakesACommandThatAnotherClientStored(t *testing.T) {
	config := jetstream.Config{URL: serveJetStream(t)}
	ours, theirs := open(t, config), open(t, config)
	put(t, ours, "a")
	put(t, theirs, "theirs")
	put(t, ours, "b")
	require.NoError(t, ours.Remove(t.Context(), []string{"a", "b"}))
	assert.Equal(t, []string{"theirs"}, held(t, ours))
}

func TestAStreamWithOtherSettingsIsRefusedAndKept(t *testing.T) {
	for want, edit := range map[string]func(*natsjs.StreamConfig){
		`is of format "2"`: func(c *natsjs.StreamConfig) { c.Metadata["pressurelab.format"] = "2" },
		"max messages 5":   func(c *natsjs.StreamConfig) { c.MaxMsgs = 5 },
		"DiscardOld":       func(c *natsjs.StreamConfig) { c.Discard = natsjs.DiscardOld },
	} {
		config := jetstream.Config{URL: serveJetStream(t)}
		put(t, open(t, config), "a", "b")
		js, streams := operator(t, config.URL)
		edit(&streams[0].Config)
		_, err := js.UpdateStream(t.Context(), streams[0].Config)
		require.NoError(t, err)
		_, edited := operator(t, config.URL)

		_, err = jetstream.Open(t.Context(), config)
		assert.ErrorContains(t, err, want)
		_, streams = operator(t, config.URL)
		assert.Equal(t, edited[0].Config, streams[0].Config)
		assert.EqualValues(t, 2, streams[0].State.Msgs)
	}
}

func TestOpenNamesTheAddressAndTheCauseButNoPassword(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	gone := listener.Addr().String()
	plain := strings.TrimPrefix(serve(t, natsserver.Options{}).URL(), "nats://")

	for url, want := range map[string]string{
		"nats://ann:s3cret@" + gone:              gone + ": cannot connect",
		"nats://s3cret@" + gone:                  gone + ": cannot connect",
		"nats://ann:s3cret@" + plain:             plain + ": the server does not run JetStream",
		"nats://ann:s3cret%@" + plain:            "percent-encoded",
		"nats://" + plain + "?nkey=no-such-file": "nkey: ",
		"":                                       "write the address as",
	} {
		_, err := jetstream.Open(t.Context(), jetstream.Config{URL: url})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestStringSaysWhatAnAcknowledgementMeans(t *testing.T) {
	url := serveJetStream(t)
	withPassword := strings.Replace(url, "//", "//ann:s3cret@", 1)
	assert.Equal(t, "JetStream at "+url+": an acknowledgement means that the server has synced the command to disk",
		open(t, jetstream.Config{URL: withPassword, Synced: true}).String())
	assert.Contains(t, open(t, jetstream.Config{URL: url}).String(), "a power cut can lose it")
}

func TestAClosedStoreRefusesAtOnce(t *testing.T) {
	store := open(t, jetstream.Config{URL: serveJetStream(t)})
	put(t, store, "a")
	store.Close()
	_, err := store.Put(context.Background(), commands("b"))
	assert.ErrorIs(t, err, nats.ErrConnectionClosed)
	assert.NotErrorIs(t, err, mailbox.ErrUncertain)
}

// BenchmarkBacklog is the reference profile's worst moment: 6,000 commands are
// stored at once, audited, and removed in small batches as they are handled.
func BenchmarkBacklog(b *testing.B) {
	server := serve(b, natsserver.Options{StoreDir: b.TempDir(), SyncAlways: true})
	store := open(b, jetstream.Config{URL: server.URL()})
	ids := make([]string, 6000)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	remove := func(b *testing.B) {
		for i := 0; i < len(ids); i += 10 {
			require.NoError(b, store.Remove(b.Context(), ids[i:i+10]))
		}
	}
	steps := []func(*testing.B){func(b *testing.B) { put(b, store, ids...) }, func(b *testing.B) { held(b, store) }, remove}
	for timed, name := range []string{"put", "load", "remove"} {
		b.Run("step="+name, func(b *testing.B) {
			for b.Loop() {
				for i, step := range steps {
					if i != timed {
						b.StopTimer()
					}
					step(b)
					b.StartTimer()
				}
			}
			b.ReportMetric(float64(b.N*len(ids))/b.Elapsed().Seconds(), "commands/s")
		})
	}
}

func TestAServerThatIsGoneIsNotCalledAFullBuffer(t *testing.T) {
	server := serve(t, natsserver.Options{StoreDir: t.TempDir()})
	store := open(t, jetstream.Config{URL: server.URL()})
	server.Close()
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := store.Put(ctx, commands("a"))
		assert.ErrorContains(c, err, "not connected")
		assert.ErrorContains(c, store.Ping(t.Context()), server.URL()+": not connected")
	}, 30*time.Second, time.Millisecond)
}

// The stream and its message are as the first release wrote them. Never write them anew.
func TestAStreamOfFormat1OpensWhole(t *testing.T) {
	const name = "pressurelab_billing_0c95c7ece1ce1a9750275ef1"
	url := serveJetStream(t)
	js, _ := operator(t, url)
	stream, err := js.CreateStream(t.Context(), natsjs.StreamConfig{
		Name: name, Subjects: []string{name}, Discard: natsjs.DiscardNew, Metadata: map[string]string{"pressurelab.format": "1"},
	})
	require.NoError(t, err)
	for _, id := range []string{"a", "b", "c"} {
		_, err = js.Publish(t.Context(), name, []byte("\x01"+id+"\x06refund\x01t\x01k\x07\x08\x09data"))
		require.NoError(t, err)
	}
	require.NoError(t, stream.DeleteMsg(t.Context(), 2))

	store := open(t, jetstream.Config{URL: url, Name: "billing"})
	put(t, store, "d")
	records, err := store.Load(t.Context())
	require.NoError(t, err)
	assert.Equal(t, mailbox.Record{ID: "a", Class: "refund", Tenant: "t", Key: "k", Seq: 7, At: time.Unix(8, 9).UTC(), Data: []byte("data")}, records[0])
	assert.Equal(t, []string{"a", "c", "d"}, held(t, store))
}
