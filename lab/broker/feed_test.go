package broker_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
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

func TestAFeedOnARedisClusterLeadsToTheNodeThatHasItsStream(t *testing.T) {
	t.Parallel()
	nodes := brokertest.RedisCluster(t)
	b := join(t, nodes[0], bus.Setup{Run: "clustered"})
	for _, stream := range []string{"a", "b", ""} { // the first two are on different nodes
		f, err := b.(feed.Host).OpenFeed(t.Context(), feed.Spec{Subscriber: "billing", Topic: stream})
		require.NoError(t, err)
		sent := []feed.Message{{ID: "1", Body: []byte("first")}, {ID: "2", Body: []byte("second")}}
		_, err = f.Publish(t.Context(), sent)
		require.NoError(t, err)
		route, err := f.Route(scenario.Link{}, func() time.Duration { return 0 })
		require.NoError(t, err)
		t.Cleanup(route.Close)
		assert.Equal(t, sent, readRedis(t, route.URL(), f.Layout(), 0))
		account, err := f.Look(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 1, account.Backlog)
		require.NoError(t, f.Close(t.Context()))
	}
	for _, node := range nodes {
		assert.False(t, redisHolds(t, node, ""))
	}
}

// checkRabbitFeedExpiry has the server quote a queue's expiry, by declaring it directly without one.
func checkRabbitFeedExpiry(t *testing.T, url string) {
	declare := func(url, queue string, arguments amqp.Table) error {
		conn, err := amqp.Dial(url)
		require.NoError(t, err)
		defer conn.Close()
		channel, err := conn.Channel()
		require.NoError(t, err)
		_, err = channel.QueueDeclare(queue, true, false, false, false, arguments)
		return err
	}
	for name, c := range map[string]struct {
		fixed     string
		provided  bool
		arguments amqp.Table
		expiry    string
	}{
		"declared by the program":         {expiry: "65000"},
		"with arguments of its own":       {arguments: amqp.Table{"x-queue-type": "quorum", "x-max-length": 50}, expiry: "65000"},
		"by the lab, and then by it":      {provided: true, expiry: "65000"},
		"with an expiry of its own":       {arguments: amqp.Table{"x-expires": 99_000}, expiry: "99000"},
		"as a stream, which takes none":   {arguments: amqp.Table{"x-queue-type": "stream"}},
		"under a name that is the user's": {fixed: rand.Text(), provided: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := join(t, url, bus.Setup{Run: rand.Text(), Length: 5 * time.Second})
			f, err := b.(feed.Host).OpenFeed(t.Context(), feed.Spec{Subscriber: "billing", Topic: c.fixed})
			require.NoError(t, err)
			defer f.Close(t.Context())
			route, err := f.Route(scenario.Link{}, func() time.Duration { return 0 })
			require.NoError(t, err)
			defer route.Close()
			queue := f.Layout().Topic

			other := "other-" + queue
			require.NoError(t, declare(route.URL(), other, nil))
			assert.NoError(t, declare(url, other, nil), "another queue is left as it was declared")
			if c.provided {
				require.NoError(t, f.Provide(t.Context()))
			}
			for range 2 { // as each of its processes does
				require.NoError(t, declare(route.URL(), queue, c.arguments))
			}
			delete(c.arguments, "x-expires")
			if err := declare(url, queue, c.arguments); c.expiry == "" {
				assert.NoError(t, err)
			} else {
				assert.Regexp(t, "x-expires.*"+c.expiry, err)
			}
		})
	}
}

func checkRabbitFeedDrain(t *testing.T, url string) {
	f, err := open(t, url, defaults).(feed.Host).OpenFeed(t.Context(), feed.Spec{Subscriber: "billing"})
	require.NoError(t, err)
	defer f.Close(t.Context())
	drain := func() (found []string) {
		require.NoError(t, f.(feed.Drainer).Drain(t.Context(), func(m feed.Message) bool {
			found = append(found, m.ID)
			return m.ID != "theirs"
		}))
		return found
	}
	assert.Empty(t, drain(), "there is no queue yet")
	require.NoError(t, f.Provide(t.Context()))
	_, err = f.Publish(t.Context(), []feed.Message{{ID: "first"}, {ID: "theirs"}, {ID: "last"}})
	require.NoError(t, err)
	assert.Equal(t, []string{"first", "theirs", "last"}, drain())
	assert.Equal(t, []string{"theirs"}, drain())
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
