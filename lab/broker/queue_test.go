package broker_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// queueServer is a server that the subtests of one broker share, since RabbitMQ is slow to start.
type queueServer struct {
	url      string
	prefetch string                                   // the broker's name for it
	holds    func(t *testing.T, url, run string) bool // anything of that run
}

func TestJetStream(t *testing.T) {
	t.Parallel()
	queueServer{brokertest.JetStream(t, plain), "batch", jetStreamHolds}.test(t)
}

func TestRedisStreams(t *testing.T) {
	t.Parallel()
	queueServer{brokertest.RedisStreams(t, plain), "COUNT", redisHolds}.test(t)
}

func TestTheImitationOfKafka(t *testing.T) {
	t.Parallel()
	queueServer{brokertest.KafkaImitation(t, plain), "max.poll.records", kafkaHolds}.test(t)
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	url := brokertest.RabbitMQ(t, rabbitUsers(t))
	for _, queueType := range []string{"classic", "quorum"} {
		t.Run(queueType, queueServer{url + "?queue_type=" + queueType, "prefetch_count", rabbitHolds}.test)
	}
	t.Run("a missing permission is named before the run", func(t *testing.T) { checkRabbitPermissions(t, url) })
	t.Run("every queue expires, in case the lab is killed", func(t *testing.T) { checkRabbitExpiry(t, url) })
	t.Run("so does a program's queue", func(t *testing.T) { checkRabbitFeedExpiry(t, url) })
	t.Run("draining a program's queue takes only the run's messages", func(t *testing.T) { checkRabbitFeedDrain(t, url) })
	t.Run("a memory alarm is named, and what it kept out is rejected", func(t *testing.T) { checkRabbitAlarm(t, url) })
}

func (s queueServer) test(t *testing.T) {
	t.Run("conforms as a bus", func(t *testing.T) {
		labtest.TestBus(t, func(t *testing.T) bus.Bus { return open(t, s.url, defaults) })
	})
	t.Run("conforms as a queue", func(t *testing.T) {
		labtest.TestQueue(t, func(t *testing.T) bus.Queue { return open(t, s.url, defaults).(bus.Queue) })
	})
	t.Run("records its own settings", func(t *testing.T) {
		g := createGroup(t, open(t, s.url, defaults))
		assert.Contains(t, g.noted(), s.prefetch+" = 7")
	})
	t.Run("removes what its run created and no more", s.checkRemoval)
	t.Run("each group is told what its own buffer dropped", s.checkBuffers)
	t.Run("a link slows a member", s.checkLink)
	if !strings.HasPrefix(s.url, "kafka") { // whose client goes round a proxy, to the address that the broker advertises
		t.Run("a crash cuts the member's connection", s.checkCrash)
		t.Run("a lost connection is an outage that ends", s.checkOutage)
		t.Run("an outage is seen by a member that is asking for nothing", s.checkOutageWhileFull)
	}
}

func (s queueServer) checkRemoval(t *testing.T) {
	first, second := bus.Setup{Run: rand.Text()}, bus.Setup{Run: rand.Text()}
	closing, staying := join(t, s.url, first), join(t, s.url, second)
	createGroup(t, closing).join(t.Context(), t, scenario.Link{})
	g := createGroup(t, staying)
	publish(t, closing, 1, 3, 10)
	publish(t, staying, 4, 6, 10)
	require.True(t, s.holds(t, s.url, first.Run))

	require.NoError(t, closing.Close())
	assert.False(t, s.holds(t, s.url, first.Run))
	g.join(t.Context(), t, scenario.Link{})
	g.awaitEvent(t, 6)
	assert.Equal(t, ids(4, 6), g.got())
}

func (s queueServer) checkBuffers(t *testing.T) {
	type reader struct {
		topic string
		limit uint64
	}
	readers := map[string]reader{"first": {topic, 3}, "second": {topic, 3}}
	if !strings.HasPrefix(s.url, "jetstream") { // whose one stream has one limit
		readers["apart"] = reader{"another", 5}
	}
	q, groups := open(t, s.url, defaults).(bus.Queue), map[string]*group{}
	for name, r := range readers {
		groups[name] = &group{queue: q}
		spec := groups[name].spec(1)
		spec.Name, spec.Topics, spec.Buffer = name, []string{r.topic}, &scenario.Buffer{Limit: int(r.limit), OnFull: scenario.DropOldest}
		require.NoError(t, q.CreateGroup(t.Context(), spec))
	}
	for _, id := range ids(1, 10) {
		require.NoError(t, q.Publish(t.Context(), bus.Event{Topic: topic, ID: id}))
		require.NoError(t, q.Publish(t.Context(), bus.Event{Topic: "another", ID: id}))
	}
	for name, r := range readers {
		dropped := func() []uint64 { return groups[name].lostTo("the queue was full") }
		require.Eventually(t, func() bool { return len(dropped()) >= int(10-r.limit) }, patience, time.Millisecond, name)
		remaining, err := q.Remaining(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, ids(11-r.limit, 10), remaining, name)
		assert.ElementsMatch(t, ids(1, 10-r.limit), dropped(), name)
	}
}

func (s queueServer) checkLink(t *testing.T) {
	b := open(t, s.url, defaults)
	g := createGroup(t, b)
	g.join(t.Context(), t, scenario.Link{Delay: 100 * time.Millisecond, Bandwidth: 200_000})
	began := time.Now()
	publish(t, b, 1, 2, 40_000)
	g.awaitEvent(t, 2)
	assert.GreaterOrEqual(t, time.Since(began), 490*time.Millisecond, "80 kB at 200 kB/s, and the delay")
}

func (s queueServer) checkCrash(t *testing.T) {
	proxy := brokertest.NewProxy(t, s.url)
	b := open(t, proxy.URL, defaults)
	g := createGroup(t, b)
	alive, crash := context.WithCancelCause(t.Context())
	defer crash(nil)
	g.join(alive, t, scenario.Link{})
	publish(t, b, 1, 1, 10)
	g.awaitEvent(t, 1)

	before := proxy.Connections()
	crash(bus.ErrCrashed)
	require.Eventually(t, func() bool { return proxy.Connections() < before }, patience, time.Millisecond)
	assert.NotContains(t, g.noted(), "down", "the lab asked for it")
}

func (s queueServer) checkOutage(t *testing.T) {
	proxy := brokertest.NewProxy(t, s.url)
	b := open(t, proxy.URL, defaults)
	g := createGroup(t, b)
	g.join(t.Context(), t, scenario.Link{})
	proxy.Disconnect()
	g.awaitNote(t, "back up")
	g.awaitDelivery(t, b, 1)
}

// A member that is full sends no command, so the cut is sure to fall between two.
func (s queueServer) checkOutageWhileFull(t *testing.T) {
	proxy := brokertest.NewProxy(t, s.url)
	b := open(t, proxy.URL, defaults)
	g := &group{queue: b.(bus.Queue), answer: func(bus.Delivery) {}}
	require.NoError(t, g.queue.CreateGroup(t.Context(), g.spec(1)))
	g.join(t.Context(), t, scenario.Link{})
	publish(t, b, 1, 1, 10)
	g.awaitEvent(t, 1)
	proxy.Disconnect()
	g.awaitNote(t, "back up")
}

func TestTheEmbeddedQueuesSayWhatTheyAre(t *testing.T) {
	t.Parallel()
	for spec, name := range map[string]string{"jetstream": "embedded JetStream", "kafka": "an imitation of Kafka (kfake)"} {
		b := open(t, spec, defaults)
		assert.Equal(t, name, fmt.Sprint(b))
		carryOne(t, b, 10)
	}
	assert.Contains(t, fmt.Sprint(open(t, brokertest.KafkaImitation(t, brokertest.Config{TLS: true}), defaults)), "imitation", "even at an address")
}

func TestAQueueTakesCertificatesAndAPasswordAndAdmitsWhatItCannotCarry(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	for name, c := range map[string]struct {
		start   start
		config  string
		options []string
	}{
		"JetStream":     {brokertest.JetStream, "max_payload 1048576", []string{""}},
		"Redis Streams": {brokertest.RedisStreams, "proto-max-bulk-len 1mb", []string{""}},
		"RabbitMQ":      {brokertest.RabbitMQ, "max_message_size = 1048576", []string{""}},
		"kfake":         {brokertest.KafkaImitation, "message.max.bytes=1048576", []string{"", "&sasl=scram-sha-256", "&sasl=SCRAM-SHA-512"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := c.start(t, brokertest.Config{ClientCert: true, User: "ann", Password: "hunter2,/@#?%", Lines: []string{c.config}})
			for _, option := range c.options {
				b := join(t, url+option, bus.Setup{Run: rand.Text(), Payload: limit - 1000})
				g := carryOne(t, b, limit-1000)
				assert.Contains(t, fmt.Sprint(b), host(t, url))
				assert.NotRegexp(t, "hunter|tls_", fmt.Sprint(b)+g.noted())
			}

			_, err := tryOpen(t, url, bus.Setup{Run: "large", Payload: limit})
			assert.ErrorIs(t, err, errors.ErrUnsupported)
			assert.ErrorContains(t, err, regexp.MustCompile(`^[^ =]+`).FindString(c.config))

			withoutCertificate, _, _ := strings.Cut(url, "&tls_cert")
			for wrong, want := range map[string]string{
				strings.Replace(url, "hunter2", "hunter3", 1):                 "(?i)authoriz|password|sasl",
				regexp.MustCompile(`tls_ca=[^&]*&`).ReplaceAllString(url, ""): "unknown authority",
				withoutCertificate: "",
			} {
				_, err := tryOpen(t, wrong, bus.Setup{Run: "wrong"})
				require.ErrorContains(t, err, host(t, url))
				assert.Regexp(t, want, err.Error())
				assert.NotContains(t, err.Error(), "hunter")
			}
		})
	}
}

func TestAPublishThatAQueueRefusesIsRejectedInItsWordsAndNobodyIsDisconnected(t *testing.T) {
	t.Parallel()
	url := brokertest.RedisStreams(t, plain)
	b := open(t, url, defaults)
	g := carryOne(t, b, 10)
	admin := redis.NewClient(&redis.Options{Addr: host(t, url), Protocol: 2})
	defer admin.Close()
	require.NoError(t, admin.Do(t.Context(), "ACL", "SETUSER", "default", "-xadd", "-ping").Err())
	var refused []uint64
	for _, id := range ids(2, 20) {
		if err := b.Publish(t.Context(), bus.Event{Topic: topic, ID: id}); err != nil {
			assert.ErrorContains(t, err, "NOPERM")
			refused = append(refused, id)
		}
	}
	require.NoError(t, b.Close())
	assert.ElementsMatch(t, ids(2, 20), append(refused, g.lostTo("NOPERM")...), "a refusal that came late is declared")
	assert.NotRegexp(t, "down|disconnected", g.noted())
}

func TestRedisStreamsLosesNothingWhenIdleConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	b := open(t, brokertest.RedisStreams(t, brokertest.Config{ClientCert: true, Lines: []string{"timeout 1"}}), defaults)
	g := carryOne(t, b, 10)
	time.Sleep(2500 * time.Millisecond)
	publish(t, b, 2, 20, 10)
	g.awaitEvent(t, 20)
	require.NoError(t, b.Close())
	assert.Equal(t, ids(1, 20), g.got())
	assert.NotRegexp(t, "down|publisher|removed", g.noted())
}

func TestANATSServerWithoutJetStreamIsExplained(t *testing.T) {
	t.Parallel()
	_, err := tryOpen(t, strings.Replace(brokertest.NATS(t, plain), "nats", "jetstream", 1), bus.Setup{Run: "one"})
	assert.ErrorContains(t, err, "start it with -js")
}

func TestAQueueThatIsInterruptedBeforeItOpensSaysSo(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, spec := range []string{"jetstream", "kafka", "redis+streams://127.0.0.1:1", "amqp://127.0.0.1:1"} { // neither is dialled
		opener, err := broker.Opener(spec)
		require.NoError(t, err)
		_, err = opener(ctx, bus.Setup{Run: "one"})
		assert.ErrorIs(t, err, context.Canceled, spec)
	}
}
