package broker_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// A reader takes the first two messages with a broker's own client, and acknowledges only the
// one given. It returns their bodies and IDs, and stays connected until the test ends.
type reader func(t *testing.T, url string, names feed.Layout, acknowledge int) (got []feed.Message)

func TestAJetStreamFeed(t *testing.T) { testFeed(t, "jetstream", readJetStream, 1) }
func TestAKafkaFeed(t *testing.T)     { testFeed(t, "kafka", readKafka, 0) }
func TestARedisFeed(t *testing.T) {
	testFeed(t, brokertest.RedisStreams(t, brokertest.Config{}), readRedis, 1)
}

func testFeed(t *testing.T, address string, read reader, acknowledged int) {
	ctx := t.Context()
	open, err := broker.Opener(address)
	require.NoError(t, err)
	b, err := open(ctx, bus.Setup{Run: rand.Text()})
	require.NoError(t, err)
	defer b.Close()
	host, spec := b.(feed.Host), feed.Spec{Subscriber: "billing", Topic: "orders-" + rand.Text(), Group: "billing-" + rand.Text(), Partitions: 1}
	f, err := host.OpenFeed(ctx, spec)
	require.NoError(t, err)
	require.NoError(t, f.Provide(ctx))
	account, err := f.Look(ctx)
	require.NoError(t, err)
	require.False(t, account.Joined)

	sent := []feed.Message{{ID: "a", Body: []byte("first")}, {ID: "b", Body: []byte("second")}, {ID: "c", Body: []byte("third")}}
	positions, err := f.Publish(ctx, sent)
	require.NoError(t, err)

	t.Run("a name that exists is refused, and with consent is left in place", func(t *testing.T) {
		_, err := host.OpenFeed(ctx, spec)
		require.ErrorContains(t, err, "--use-existing")
		guest, err := host.OpenFeed(ctx, feed.Spec{Topic: spec.Topic, Group: "guest", UseExisting: true})
		require.NoError(t, err)
		require.NoError(t, guest.Close(ctx))
	})
	t.Run("a client gets the raw messages through its route, which can be cut", func(t *testing.T) {
		route, err := f.Route(scenario.Link{}, func() time.Duration { return 0 })
		require.NoError(t, err)
		t.Cleanup(route.Close)
		assert.Equal(t, sent[:2], read(t, route.URL(), f.Layout(), acknowledged))
		if f.Layout().Partitions > 0 {
			assert.Equal(t, 45*time.Second, route.Traffic().Session, "the client's default, so it joined through the route")
		}
		assert.Positive(t, route.Cut())
		assert.Eventually(t, func() bool { return route.Traffic().Open == 0 }, time.Minute, time.Millisecond)
	})
	t.Run("the broker tells the settled message from those that it holds", func(t *testing.T) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			account, err := f.Look(ctx)
			require.NoError(t, err)
			assert.True(t, account.Joined)
			assert.EqualValues(t, 2, account.Backlog)
			for i, m := range sent {
				assert.Equal(t, i != acknowledged, account.Standing(positions[i]).Held(), m.ID)
			}
		}, time.Minute, 10*time.Millisecond)
	})
	t.Run("closing frees the names", func(t *testing.T) {
		require.NoError(t, f.Close(ctx))
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			again, err := host.OpenFeed(ctx, spec)
			require.NoError(t, err)
			assert.NoError(t, again.Close(ctx))
		}, time.Minute, 10*time.Millisecond)
	})
}

func readJetStream(t *testing.T, url string, names feed.Layout, acknowledge int) (got []feed.Message) {
	conn, err := nats.Connect(url, nats.NoReconnect())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	consumer, err := js.CreateConsumer(t.Context(), names.Stream, jetstream.ConsumerConfig{Durable: names.Group, AckWait: time.Hour})
	require.NoError(t, err)
	for i := range 2 {
		m, err := consumer.Next()
		require.NoError(t, err)
		if got = append(got, feed.Message{ID: m.Headers().Get(feed.IDHeader), Body: m.Data()}); i == acknowledge {
			require.NoError(t, m.DoubleAck(t.Context()))
		}
	}
	return got
}

func readKafka(t *testing.T, url string, names feed.Layout, acknowledge int) (got []feed.Message) {
	ctx, abandon := context.WithCancel(t.Context())
	client, err := kgo.NewClient(kgo.SeedBrokers(url), kgo.ConsumeTopics(names.Topic), kgo.ConsumerGroup(names.Group), kgo.DisableAutoCommit(),
		kgo.WithContext(ctx))
	require.NoError(t, err)
	t.Cleanup(func() { abandon(); client.Close() })
	for i := range 2 {
		r := client.PollRecords(ctx, 1).Records()[0]
		if got = append(got, feed.Message{ID: string(r.Headers[0].Value), Body: r.Value}); i == acknowledge {
			require.NoError(t, client.CommitRecords(ctx, r))
		}
	}
	return got
}

func readRedis(t *testing.T, url string, names feed.Layout, acknowledge int) (got []feed.Message) {
	options, err := redis.ParseURL(url)
	require.NoError(t, err)
	client, ctx := redis.NewClient(options), t.Context()
	t.Cleanup(func() { client.Close() })
	require.NoError(t, client.XGroupCreate(ctx, names.Topic, names.Group, "0").Err())
	streams, err := client.XReadGroup(ctx, &redis.XReadGroupArgs{Streams: []string{names.Topic, ">"}, Group: names.Group, Consumer: "one", Count: 2}).Result()
	require.NoError(t, err)
	for _, entry := range streams[0].Messages {
		got = append(got, feed.Message{ID: entry.Values[feed.IDHeader].(string), Body: []byte(entry.Values["data"].(string))})
	}
	require.NoError(t, client.XAck(ctx, names.Topic, names.Group, streams[0].Messages[acknowledge].ID).Err())
	return got
}
