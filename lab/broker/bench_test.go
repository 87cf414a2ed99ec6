package broker_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
)

const (
	benchEvents   = 20_000 // in a round
	benchPrefetch = 500
	warmUpRounds  = 2
)

var (
	benchEvent   = bus.Event{Topic: topic, ID: benchEvents, Payload: make([]byte, 256)}
	benchPayload = new(wire.Meter).Encoder().Encode(benchEvent) // a bare client sends as many bytes, and encodes nothing
)

// A client starts a consumer that calls handled for each event and acknowledges it.
// send publishes a round, with as many confirmations outstanding as the adapters allow.
type client func(b *testing.B, url string, handled func()) (send func())

// BenchmarkAdapterAgainstBareClient gives each a round in turn, so that both meet the
// same machine. of-bare should be at least 0.8.
func BenchmarkAdapterAgainstBareClient(b *testing.B) {
	compare := func(url string, bare client) func(*testing.B) {
		return func(b *testing.B) {
			var handled sync.WaitGroup
			sends, took := []func(){bare(b, url, handled.Done), adapted(b, url, handled.Done)}, make([]time.Duration, 2)
			round := func(send func()) time.Duration {
				handled.Add(benchEvents)
				began := time.Now()
				send()
				handled.Wait()
				return time.Since(began)
			}
			// In the first rounds a bare client has yet to join its group, and a server to compile its code.
			for _, send := range slices.Repeat(sends, warmUpRounds) {
				round(send)
			}
			for b.Loop() {
				for i, send := range sends {
					took[i] += round(send)
				}
			}
			b.ReportMetric(float64(b.N*benchEvents)/took[0].Seconds(), "bare-events/s")
			b.ReportMetric(float64(b.N*benchEvents)/took[1].Seconds(), "events/s")
			b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "of-bare")
		}
	}
	b.Run("broker=jetstream", func(b *testing.B) { compare(brokertest.JetStream(b, plain), bareJetStream)(b) })
	b.Run("broker=redis", func(b *testing.B) { compare(brokertest.RedisStreams(b, plain), bareRedis)(b) })
	b.Run("broker=kafka", func(b *testing.B) { compare(brokertest.Kafka(b, plain), bareKafka)(b) })
	b.Run("broker=rabbitmq", func(b *testing.B) {
		url := brokertest.RabbitMQ(b, plain)
		for _, queueType := range []string{"classic", "quorum"} {
			b.Run("type="+queueType, compare(url+"?queue_type="+queueType, bareRabbit(queueType)))
		}
	})
}

func adapted(b *testing.B, url string, handled func()) func() {
	g := &group{queue: open(b, url, defaults).(bus.Queue)}
	require.NoError(b, g.queue.CreateGroup(b.Context(), g.spec(benchPrefetch)))
	require.NoError(b, g.queue.Join(b.Context(), bus.Member{
		Name: "reader", Group: "readers", Assigned: func([]int) {}, Stalled: func() time.Duration { return 0 },
		Offer: func(d bus.Delivery) {
			check(b, d.Settle(bus.Ack))
			handled()
		},
	}))
	e, ctx := benchEvent, b.Context()
	return func() {
		for range benchEvents {
			e.ID++
			check(b, g.queue.Publish(ctx, e))
		}
	}
}

// check costs less than require, and may be called from any goroutine.
func check(b *testing.B, err error) {
	if err != nil && b.Context().Err() == nil {
		b.Error(err)
	}
}

// background runs a consumer until the benchmark's context ends.
func background(b *testing.B, step func(context.Context)) {
	var running sync.WaitGroup
	b.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := b.Context(); ctx.Err() == nil; {
			step(ctx)
		}
	})
}

func bareJetStream(b *testing.B, url string, handled func()) func() {
	connect := func() jetstream.JetStream {
		conn, err := nats.Connect(host(b, url))
		require.NoError(b, err)
		b.Cleanup(conn.Close)
		js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(workqueue.Window))
		require.NoError(b, err)
		return js
	}
	sender, name := connect(), rand.Text()
	stream, err := connect().CreateStream(b.Context(), jetstream.StreamConfig{Name: name, Retention: jetstream.InterestPolicy})
	require.NoError(b, err)
	consumer, err := stream.CreateConsumer(b.Context(), jetstream.ConsumerConfig{Durable: name, MaxAckPending: -1})
	require.NoError(b, err)
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		check(b, m.Ack())
		handled()
	}, jetstream.PullMaxMessages(benchPrefetch))
	require.NoError(b, err)
	b.Cleanup(consuming.Stop)
	return func() {
		for range benchEvents {
			_, err := sender.PublishAsync(name, benchPayload, jetstream.WithStallWait(patience))
			check(b, err)
		}
	}
}

func bareRedis(b *testing.B, url string, handled func()) func() {
	client, name := redis.NewClient(&redis.Options{Addr: host(b, url), Protocol: 2}), rand.Text()
	b.Cleanup(func() { client.Close() })
	require.NoError(b, client.XGroupCreateMkStream(b.Context(), name, name, "$").Err())
	background(b, func(ctx context.Context) {
		streams, err := client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: name, Consumer: name, Streams: []string{name, ">"}, Count: benchPrefetch, Block: time.Second}).Result()
		if !errors.Is(err, redis.Nil) {
			check(b, err)
		}
		for _, s := range streams {
			var ids []string
			for _, m := range s.Messages {
				ids = append(ids, m.ID)
				handled()
			}
			check(b, client.XAck(ctx, name, name, ids...).Err())
		}
	})
	return func() {
		ctx, pipe := b.Context(), client.Pipeline()
		for left := benchEvents - 1; left >= 0; left-- {
			if pipe.XAdd(ctx, &redis.XAddArgs{Stream: name, Values: []any{"event", benchPayload}}); left%workqueue.Window == 0 {
				_, err := pipe.Exec(ctx)
				check(b, err)
			}
		}
	}
}

func bareKafka(b *testing.B, url string, handled func()) func() {
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(host(b, url)), kgo.DisableClientMetrics())...)
		require.NoError(b, err)
		b.Cleanup(client.Close)
		return client
	}
	sender, name := connect(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression())), rand.Text()
	_, err := kadm.NewClient(sender).CreateTopic(b.Context(), 1, 1, nil, name)
	require.NoError(b, err)
	consumer := connect(kgo.ConsumerGroup(name), kgo.ConsumeTopics(name), kgo.DisableAutoCommit(), kgo.FetchMaxWait(100*time.Millisecond))
	background(b, func(ctx context.Context) {
		consumer.PollRecords(ctx, benchPrefetch).EachRecord(func(*kgo.Record) { handled() })
		check(b, consumer.CommitUncommittedOffsets(ctx))
	})
	// A window at a time, as the adapter sends. Waiting at MaxBufferedRecords costs the client
	// a goroutine for each record, and makes its batches small.
	ctx, window := b.Context(), make([]kgo.Record, workqueue.Window)
	var outstanding sync.WaitGroup
	answered := func(_ *kgo.Record, err error) {
		check(b, err)
		outstanding.Done()
	}
	return func() {
		for left := benchEvents; left > 0; left -= len(window) {
			for i := range min(left, len(window)) {
				window[i] = kgo.Record{Topic: name, Value: benchPayload}
				outstanding.Add(1)
				sender.Produce(ctx, &window[i], answered)
			}
			outstanding.Wait()
		}
	}
}

func bareRabbit(queueType string) client {
	return func(b *testing.B, url string, handled func()) func() {
		connect := func() *amqp.Channel {
			conn, err := amqp.Dial("amqp://" + host(b, url))
			require.NoError(b, err)
			b.Cleanup(func() { conn.Close() })
			channel, err := conn.Channel()
			require.NoError(b, err)
			return channel
		}
		sender, consumer, name := connect(), connect(), rand.Text()
		_, err := sender.QueueDeclare(name, true, false, false, false, amqp.Table{amqp.QueueTypeArg: queueType})
		require.NoError(b, errors.Join(err, sender.Confirm(false), consumer.Qos(benchPrefetch, 0, false)))
		deliveries, err := consumer.Consume(name, "", false, false, false, false, nil)
		require.NoError(b, err)
		background(b, func(ctx context.Context) {
			select {
			case d := <-deliveries:
				check(b, d.Ack(false))
				handled()
			case <-ctx.Done():
			}
		})
		return func() {
			var window [workqueue.Window]*amqp.DeferredConfirmation
			for i := range benchEvents {
				oldest := &window[i%len(window)]
				if *oldest != nil {
					(*oldest).Wait()
				}
				*oldest, err = sender.PublishWithDeferredConfirm("", name, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: benchPayload})
				check(b, err)
			}
		}
	}
}
