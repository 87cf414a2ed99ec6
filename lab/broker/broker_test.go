package broker_test

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

var (
	plain    brokertest.Config
	defaults scenario.BusOptions

	claims = labtest.BusClaims{
		Guarantee: scenario.Guarantee{Order: scenario.ByClass},
		Topics:    true, LiteralTopics: true, Leaving: true, Publishers: true,
	}
)

func TestEveryBrokerConforms(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		url := start(t, plain)
		labtest.TestBusWith(t, claims, func(t *testing.T) bus.Bus { return open(t, url, defaults) })
	})
}

func TestEmbeddedNATSConforms(t *testing.T) {
	t.Parallel()
	labtest.TestBusWith(t, claims, func(t *testing.T) bus.Bus { return open(t, "nats", defaults) })
}

func TestMQTTCarriesABurstAtEveryQoS(t *testing.T) {
	t.Parallel()
	url := brokertest.Mosquitto(t, plain)
	for qos := range 3 {
		o := scenario.BusOptions{QoS: &qos}
		b := open(t, url, o)
		w := subscribe(t, b, o)
		publish(t, b, 1, 900, 100)
		w.awaitEvent(t, 900)
		require.NoError(t, b.Close())
		assert.Equal(t, ids(1, 900), w.got(), "QoS %d", qos)
		assert.Empty(t, w.noted())
		assert.Equal(t, fmt.Sprintf("MQTT (QoS %d) at %s", qos, url), fmt.Sprint(b))
	}
}

func TestBusesOfOneRunMeetAndThoseOfAnotherDoNot(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		url := start(t, plain)
		sender, receiver, stranger := join(t, url, bus.Setup{Run: "one"}), join(t, url, bus.Setup{Run: "one"}), join(t, url, bus.Setup{Run: "two"})
		near, far := subscribe(t, receiver, defaults), subscribe(t, stranger, defaults)
		publish(t, sender, 1, 10, 1000)
		near.awaitEvent(t, 10)
		for _, b := range []bus.Bus{sender, receiver, stranger} {
			require.NoError(t, b.Close())
		}
		assert.Equal(t, ids(1, 10), near.got())
		assert.Empty(t, far.got())

		sent, received := sender.(bus.Wired).Traffic(), receiver.(bus.Wired).Traffic()
		assert.InDelta(t, 10*1000+200, sent.SentBytes, 100, "ten payloads and their envelopes")
		assert.Equal(t, sent.SentBytes, received.ReceivedBytes)
		assert.Positive(t, sent.Encoding)
		assert.Positive(t, received.Decoding)
	})
}

func TestAnotherProcessCanJoinTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	setup := bus.Setup{Run: "one"}
	owner := join(t, "nats", setup)
	w := subscribe(t, join(t, owner.(interface{ URL() string }).URL(), setup), defaults)
	publish(t, owner, 1, 1, 0)
	w.awaitEvent(t, 1)
}

func TestAForeignMessageIsCountedAndDeliveryGoesOn(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		url := start(t, plain)
		b := join(t, url, bus.Setup{Run: "one"})
		w := subscribe(t, b, defaults)
		switch scheme, _, _ := strings.Cut(url, ":"); scheme {
		case "nats":
			client, err := nats.Connect(url)
			require.NoError(t, err)
			defer client.Close()
			require.NoError(t, client.Publish("pressurelab.one.events", []byte("hello")))
		case "redis":
			client := redis.NewClient(&redis.Options{Addr: host(t, url), Protocol: 2})
			defer client.Close()
			require.NoError(t, client.Publish(t.Context(), "pressurelab:one:events", "hello").Err())
		case "mqtt":
			client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(url))
			require.NoError(t, mqtt.WaitTokenTimeout(client.Connect(), patience))
			defer client.Disconnect(1000)
			require.NoError(t, mqtt.WaitTokenTimeout(client.Publish("pressurelab/one/events", 1, false, "hello"), patience))
		}
		require.Eventually(t, func() bool { return w.foreign.Load() == 1 }, patience, time.Millisecond)
		publish(t, b, 1, 1, 0)
		w.awaitEvent(t, 1)
	})
}

func TestAStallStopsOneConnectionAndCloseHandsOverWhatWaited(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		b := open(t, start(t, plain), defaults)
		healthy, slow := subscribe(t, b, defaults), new(witness)
		slow.stalled.Store(true) // as with a fault at the run's first instant
		require.NoError(t, b.Subscribe(t.Context(), slow.subscriber(defaults)))

		publish(t, b, 1, 100, 100)
		healthy.awaitEvent(t, 100)
		assert.Empty(t, slow.got())

		require.NoError(t, b.Close())
		assert.Equal(t, ids(1, 100), slow.got())
		assert.Empty(t, slow.noted())
		assert.ErrorContains(t, b.Publish(t.Context(), bus.Event{ID: 101}), "closed")
	})
}

func TestALostConnectionIsNotedAndDeliveryResumes(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		proxy := brokertest.NewProxy(t, start(t, plain))
		b := open(t, proxy.URL, defaults)
		w := subscribe(t, b, defaults)
		proxy.Disconnect()
		w.awaitNote(t, "delivery resumed")
		assert.Regexp(t, `(?m)^disconnected: `, w.noted())
		w.awaitDelivery(t, b, 1)
	})
}

func TestPublishesThatWereNeverAcknowledgedAreNamed(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		proxy := brokertest.NewProxy(t, start(t, plain))
		both, sender := open(t, proxy.URL, defaults), open(t, proxy.URL, defaults)
		w := subscribe(t, both, defaults)
		proxy.Freeze()
		publish(t, both, 1, 1, 10)
		publish(t, sender, 7, 7, 10)
		proxy.Sever()

		assert.NoError(t, both.Close())
		assert.Contains(t, w.noted(), "publisher: the broker never acknowledged")
		assert.ErrorContains(t, sender.Close(), "publisher: the broker never acknowledged", "with no subscriber to tell")
	})
}

func TestABlockedPublishEndsWithItsContext(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		proxy := brokertest.NewProxy(t, start(t, plain))
		b := open(t, proxy.URL, defaults)
		proxy.Freeze()
		defer proxy.Sever()
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		var err error
		e := bus.Event{Topic: topic, Payload: make([]byte, 16<<10)}
		for e.ID = 1; err == nil; e.ID++ {
			require.Less(t, e.ID, uint64(5000), "the bus takes events without bound")
			err = b.Publish(ctx, e)
		}
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestAnOptionThatHasNoEffectIsNoted(t *testing.T) {
	t.Parallel()
	all := scenario.BusOptions{
		PendingMessages: 10, PendingBytes: 1 << 20, SocketBuffer: 1 << 20,
		ServerPendingBytes: 1 << 20, WriteDeadline: time.Second, QoS: new(0),
	}
	embedded := func(testing.TB, brokertest.Config) string { return "nats" }
	for name, c := range map[string]struct {
		start start
		own   scenario.BusOptions
		want  string
	}{
		"embedded NATS":                  {embedded, all, "qos"},
		"a server limit of a subscriber": {embedded, scenario.BusOptions{WriteDeadline: time.Minute}, "write_deadline"},
		"NATS":                           {brokertest.NATS, all, "server_pending_bytes, write_deadline, qos"},
		"Redis":                          {brokertest.Redis, all, "pending_messages, pending_bytes, server_pending_bytes, write_deadline, qos"},
		"MQTT":                           {brokertest.Mosquitto, all, "pending_messages, pending_bytes, server_pending_bytes, write_deadline"},
		"a QoS above the publisher's":    {brokertest.Mosquitto, scenario.BusOptions{QoS: new(2)}, "qos"},
	} {
		t.Run(name, func(t *testing.T) {
			b := open(t, c.start(t, plain), all)
			assert.Equal(t, fmt.Sprintf("bus_options not applied on %v: %s", b, c.want), subscribe(t, b, c.own).noted())
		})
	}
}

func host(t testing.TB, raw string) string {
	u, err := url.Parse(raw)
	require.NoError(t, err)
	return u.Host
}
