package broker_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/brokertest"
	"github.com/pressurelab/pressurelab/lab/broker/natsbus"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func TestANATSClusterLosesNeitherTheFirstEventsNorTheLast(t *testing.T) {
	t.Parallel()
	near, far := brokertest.NATSCluster(t, 5*time.Millisecond)
	for name, urls := range map[string][2]string{
		"both given": {near + "," + far, near + "," + far},
		"the publisher in another process, on another node": {near, far},
	} {
		t.Run(name, func(t *testing.T) {
			for range 6 { // the client chooses among the nodes at random
				setup := bus.Setup{Run: rand.Text()}
				sender := join(t, urls[0], setup)
				receiver := sender
				if urls[0] != urls[1] {
					receiver = join(t, urls[1], setup)
				}
				w := subscribe(t, receiver, defaults)
				publish(t, sender, 1, 20, 10)
				require.NoError(t, errors.Join(sender.Close(), receiver.Close()))
				assert.Equal(t, ids(1, 20), w.got())
				assert.Empty(t, w.noted())
			}
		})
	}
}

func TestARedisThatClosesIdleConnectionsLosesNothingOverAPause(t *testing.T) {
	t.Parallel()
	for _, c := range []brokertest.Config{{}, {ClientCert: true}} {
		t.Run(fmt.Sprint("TLS=", c.ClientCert), func(t *testing.T) {
			t.Parallel()
			c.Lines = []string{"timeout 1"}
			b := open(t, brokertest.Redis(t, c), defaults)
			w := subscribe(t, b, defaults)
			publish(t, b, 1, 10, 10)
			time.Sleep(2500 * time.Millisecond)
			publish(t, b, 11, 20, 10)
			require.NoError(t, b.Close())
			assert.Equal(t, ids(1, 20), w.got())
			assert.Empty(t, w.noted())
		})
	}
}

func TestAPublishThatTheServerForbidsIsRefusedAndNobodyIsDisconnected(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start        start
		config, want string
	}{
		"NATS":  {brokertest.NATS, `authorization {users: [{user: ann, permissions: {publish: {deny: ">"}}}]}, no_auth_user: ann`, "permissions violation"},
		"Redis": {brokertest.Redis, "user default on nopass &* +@all -publish -ping", "NOPERM"},
	} {
		t.Run(name, func(t *testing.T) {
			b := join(t, c.start(t, brokertest.Config{Lines: []string{c.config}}), bus.Setup{Run: "one", Payload: 100})
			w := subscribe(t, b, defaults)
			refused := 0
			for _, id := range ids(1, 20) {
				if err := b.Publish(t.Context(), bus.Event{Topic: topic, ID: id}); err != nil {
					assert.ErrorContains(t, err, c.want)
					refused++
				}
			}
			require.NoError(t, b.Close())
			assert.Positive(t, refused)
			assert.EqualValues(t, 20-refused, w.declared.Load(), "a refusal that came late is declared")
			assert.Empty(t, w.noted())
		})
	}
}

func TestWhenRedisBeginsToRefuseEveryEventIsStillAccountedFor(t *testing.T) {
	t.Parallel()
	url := brokertest.Redis(t, plain)
	b := open(t, url, defaults)
	w := subscribe(t, b, defaults)
	publish(t, b, 1, 10, 10)
	w.awaitEvent(t, 10)

	admin := redis.NewClient(&redis.Options{Addr: host(t, url), Protocol: 2})
	defer admin.Close()
	require.NoError(t, admin.ACLSetUser(t.Context(), "default", "-publish").Err())
	refused := 0
	for _, id := range ids(11, 1000) {
		if b.Publish(t.Context(), bus.Event{Topic: topic, ID: id}) != nil {
			refused++
		}
	}
	require.NoError(t, b.Close())
	assert.Equal(t, ids(1, 10), w.got())
	assert.EqualValues(t, 990, refused+int(w.declared.Load()))
	assert.Empty(t, w.noted())
}

func TestAPayloadThatTheBrokerCannotCarryIsRefusedBeforeTheRun(t *testing.T) {
	t.Parallel()
	embedded := func(testing.TB, brokertest.Config) string { return "nats" }
	for name, c := range map[string]struct {
		start  start
		config string
		limit  scenario.Size
	}{
		"embedded NATS":             {embedded, "max_payload", 1 << 20},
		"NATS":                      {brokertest.NATS, "max_payload 2000", 2000},
		"Redis, on the way in":      {brokertest.Redis, "proto-max-bulk-len 1mb", 1 << 20},
		"Redis, on the way out":     {brokertest.Redis, "client-output-buffer-limit pubsub 1mb 0 0", 1 << 20},
		"Mosquitto, which drops":    {brokertest.Mosquitto, "message_size_limit 2000", 2000},
		"Mosquitto, which hangs up": {brokertest.Mosquitto, "max_packet_size 2000", 2000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := c.start(t, brokertest.Config{Lines: []string{c.config}})
			_, err := tryOpen(t, url, bus.Setup{Run: "one", Payload: c.limit})
			assert.ErrorIs(t, err, errors.ErrUnsupported)
			assert.ErrorContains(t, err, strings.Fields(c.config)[0])

			b := join(t, url, bus.Setup{Run: "two", Payload: c.limit / 2})
			w := subscribe(t, b, defaults)
			publish(t, b, 1, 1, int(c.limit/2))
			w.awaitEvent(t, 1)
		})
	}
}

func TestAKilledBrokerIsOneOutageHoweverManyTopicsASubscriberHas(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		url := start(t, plain)
		b, w := open(t, url, defaults), new(witness)
		s := w.subscriber(defaults)
		s.Note = func(string) {}
		s.Disconnected = func(string) func() {
			w.note("down")
			return func() { w.note("up") }
		}
		for _, s.Topic = range []string{topic, "another"} {
			require.NoError(t, b.Subscribe(t.Context(), s))
		}
		brokertest.Kill(t, url)
		w.awaitNote(t, "down")
		brokertest.Restart(t, url)
		w.awaitNote(t, "up")
		w.awaitDelivery(t, b, 1)
		require.NoError(t, b.Close())
		assert.Equal(t, "down\nup", w.noted())
	})
}

func TestASubscriberThatLeavesGetsAllThatItWasOwedAndInOrder(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		b, w := open(t, start(t, plain), defaults), new(witness)
		present, leave := context.WithCancel(t.Context())
		defer leave()
		require.NoError(t, b.Subscribe(present, w.subscriber(defaults)))
		release := w.block(t)
		publish(t, b, 1, 200, 100)
		leave()

		require.NoError(t, b.Subscribe(t.Context(), w.subscriber(defaults)))
		publish(t, b, 201, 300, 100)
		release()
		w.awaitEvent(t, 300)
		require.NoError(t, b.Close())
		assert.Equal(t, ids(1, 300), w.got())
		assert.Empty(t, w.noted())
	})
}

func TestALinkSlowsOneSubscriberAndItsTopicsShareIt(t *testing.T) {
	onEachBroker(t, func(t *testing.T, start start) {
		b, far := open(t, start(t, plain), defaults), new(witness)
		s := far.subscriber(defaults)
		s.Name, s.Link = "far", scenario.Link{Delay: 200 * time.Millisecond, Bandwidth: 200_000}
		for _, s.Topic = range []string{topic, "another"} {
			require.NoError(t, b.Subscribe(t.Context(), s))
		}
		began := time.Now()
		for id, topic := range []string{topic, "another"} {
			require.NoError(t, b.Publish(t.Context(), bus.Event{Topic: topic, ID: uint64(id + 1), Payload: make([]byte, 50_000)}))
		}
		far.awaitEvent(t, 1)
		far.awaitEvent(t, 2)
		assert.GreaterOrEqual(t, time.Since(began), 690*time.Millisecond, "100 kB at 200 kB/s, and the delay")
		assert.Empty(t, far.noted())
	})
}

func TestThePayloadThatARefusalAdvisesFits(t *testing.T) {
	t.Parallel()
	s, err := scenario.Parse("sizes.yaml", []byte(`
name: a scenario with a long name, which every event carries
tenants: [{name: `+strings.Repeat("tenant", 10)+`}]
payload: 2000
subscribers: [{name: reader}]
phases: [{name: load, duration: 50ms, rate: 1000}]`))
	require.NoError(t, err)
	on := lab.WithBusOpener(natsbus.Opener(brokertest.NATS(t, brokertest.Config{Lines: []string{"max_payload 2000"}})))
	_, err = lab.Run(t.Context(), s, on)
	require.ErrorIs(t, err, errors.ErrUnsupported)

	_, advice, _ := strings.Cut(err.Error(), "at most ")
	*s.Payload, err = scenario.ParseSize(strings.Fields(advice)[0])
	require.NoError(t, err)
	r, err := lab.Run(t.Context(), s, on)
	require.NoError(t, err)
	assert.EqualValues(t, 50, r.Total.Subscribers["reader"].Completed)
}
