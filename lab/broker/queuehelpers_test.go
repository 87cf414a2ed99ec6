package broker_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// group is a witness whose members acknowledge each event at once.
type group struct {
	witness
	queue  bus.Queue
	answer func(bus.Delivery) // in place of that
	leave  func()             // for its latest member
}

// consumeOn is a queue's settings, or a log's if that is what b is.
func consumeOn(b bus.Bus, prefetch int) scenario.Consume {
	if strings.Contains(fmt.Sprint(b), "Kafka") {
		return scenario.Consume{Kind: scenario.Log, Ack: scenario.AckAfter, Prefetch: prefetch, Partitions: 1, PollLimit: time.Minute, Session: time.Minute}
	}
	return scenario.Consume{Kind: scenario.Queue, Ack: scenario.AckAfter, Prefetch: prefetch}
}

func (g *group) spec(prefetch int) bus.Group {
	s := g.subscriber(defaults)
	return bus.Group{
		Name: "readers", Topics: []string{topic}, Consume: consumeOn(g.queue, prefetch), Declare: s.Declare, Foreign: s.Foreign, Note: s.Note,
		Setting: func(name, value string) { g.note(name + " = " + value) },
		Differs: g.note,
		Disconnected: func(string) func() {
			g.note("down")
			return func() { g.note("back up") }
		},
	}
}

func createGroup(t *testing.T, b bus.Bus) *group {
	g := &group{queue: b.(bus.Queue)}
	require.NoError(t, g.queue.CreateGroup(t.Context(), g.spec(7)))
	return g
}

func (g *group) join(ctx context.Context, t *testing.T, link scenario.Link) {
	s := g.subscriber(defaults)
	ctx, g.leave = context.WithCancel(ctx)
	require.NoError(t, g.queue.Join(ctx, bus.Member{
		Name: "reader", Group: "readers", Link: link, Assigned: func([]int) {}, Stalled: s.Stalled,
		Offer: func(d bus.Delivery) {
			if g.answer != nil {
				g.answer(d)
			} else if err := d.Settle(bus.Ack); err != nil {
				g.note(err.Error())
			}
			s.Deliver(d.Event)
		},
	}))
}

func carryOne(t *testing.T, b bus.Bus, size int) *group {
	g := createGroup(t, b)
	g.join(t.Context(), t, scenario.Link{})
	publish(t, b, 1, 1, size)
	g.awaitEvent(t, 1)
	return g
}

func anyContains(names []string, run string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, run) })
}

func jetStreamHolds(t *testing.T, url, run string) bool {
	conn, err := nats.Connect(host(t, url))
	require.NoError(t, err)
	defer conn.Close()
	names, err := conn.Request("$JS.API.STREAM.NAMES", nil, patience)
	require.NoError(t, err)
	return strings.Contains(string(names.Data), run)
}

func redisHolds(t *testing.T, url, run string) bool {
	client := redis.NewClient(&redis.Options{Addr: host(t, url), Protocol: 2})
	defer client.Close()
	keys, err := client.Keys(t.Context(), "*").Result()
	require.NoError(t, err)
	return anyContains(keys, run)
}

func kafkaHolds(t *testing.T, url, run string) bool {
	if strings.ContainsAny(url, "@+,") {
		t.Skip("this test looks at one broker, without TLS or a password")
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(host(t, url)))
	require.NoError(t, err)
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(t.Context())
	require.NoError(t, err)
	groups, err := kadm.NewClient(client).ListGroups(t.Context())
	require.NoError(t, err)
	return anyContains(append(topics.Names(), groups.Groups()...), run)
}

// rabbitHolds asks for each name, since AMQP cannot list them.
func rabbitHolds(t *testing.T, url, run string) bool {
	conn, err := amqp.Dial("amqp://" + host(t, url))
	require.NoError(t, err)
	defer conn.Close()
	channel := func() *amqp.Channel { // a name that is not there closes it
		channel, err := conn.Channel()
		require.NoError(t, err)
		return channel
	}
	for _, name := range []string{"events.anchor", "group1-readers", "group1-readers.dead"} {
		if _, err := channel().QueueDeclarePassive("pressurelab."+run+"."+name, true, false, false, false, nil); err == nil {
			return true
		}
	}
	return channel().ExchangeDeclarePassive("pressurelab."+run+".events", amqp.ExchangeDirect, true, false, false, false, nil) == nil
}
