package scenario_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

const system = "testdata/system.yaml"

func loadSystem(t *testing.T) scenario.Scenario {
	t.Helper()
	s, err := scenario.Load(system)
	require.NoError(t, err)
	return s
}

func TestASystemIsReadWholeAndRoundTrips(t *testing.T) {
	s := loadSystem(t)
	assert.Equal(t, &scenario.Resend{Timeout: 2 * second, Attempts: 4, Backoff: 2, Jitter: 0.2, Budget: 0.1}, s.Classes[0].Resend)
	assert.Equal(t, &scenario.Consume{
		Kind: scenario.Log, Partitions: 6, Prefetch: 100, CommitEvery: 5 * second, PollLimit: time.Minute, Session: 10 * second, Rebalance: 3 * second, Eager: true,
	}, s.Subscribers[0].Consume)
	assert.Equal(t, &scenario.Link{Delay: 40 * time.Millisecond, Bandwidth: 125_000}, s.Subscribers[1].Link)
	assert.Equal(t, 6, resolved(t, s).During(1).Subscribers[0].Members)

	s.Classes[0].Body = "" // so that its lines are written in its place
	assertRoundTrips(t, s)
	assertRoundTrips(t, resolved(t, s))
	assert.Equal(t, resolved(t, s), resolved(t, resolved(t, s)))
}

func TestConsumeHasTheDefaultsOfItsKind(t *testing.T) {
	for fields, want := range map[string]scenario.Consume{
		"members: 3, workers: 4":        {Kind: scenario.Queue, Ack: scenario.AckAfter, Prefetch: 4},
		"consume: {}, batch: {size: 9}": {Kind: scenario.Queue, Ack: scenario.AckAfter, Prefetch: 9},
		"members: 3, consume: {kind: log}": {
			Kind: scenario.Log, Ack: scenario.AckAfter, Prefetch: 500, Partitions: 3, PollLimit: 5 * time.Minute, Session: 45 * second,
		},
	} {
		s := resolved(t, parsed(t, onePhase+"subscribers: [{name: s, "+fields+"}]"))
		assert.Equal(t, want, *s.Subscribers[0].Consume, fields)
	}
}

func TestAGuaranteeDefaultsToWhatTheWayThereCanKeep(t *testing.T) {
	const stage = "classes: [{name: command}, {name: next, kind: command, from: first, topic: t}]\nsubscribers: [{name: s, topics: [t]}, {name: first, "
	type G = scenario.Guarantee
	for text, want := range map[string]G{
		oneSubscriber:                                    {Delivery: scenario.ExactlyOnce, Order: scenario.ByClass},
		oneSubscriber + "publishers: 2":                  {Delivery: scenario.ExactlyOnce, Order: scenario.ByKey},
		"subscribers: [{name: s, members: 2}]":           {Delivery: scenario.AtLeastOnce, Order: scenario.Unordered},
		"subscribers: [{name: s, consume: {kind: log}}]": {Delivery: scenario.AtLeastOnce, Order: scenario.ByKey},
		stage + "workers: 1}]":                           {Delivery: scenario.ExactlyOnce, Order: scenario.ByClass},
		stage + "workers: 2}]":                           {Delivery: scenario.ExactlyOnce, Order: scenario.Unordered},
		stage + "members: 1}]":                           {Delivery: scenario.AtLeastOnce, Order: scenario.Unordered},

		oneSubscriber + "classes: [{name: command, resend: {timeout: 1s}}]":                                   {Delivery: scenario.AtLeastOnce, Order: scenario.ByClass},
		"guarantee: {order: none}\nsubscribers: [{name: s, members: 2, guarantee: {delivery: exactly_once}}]": {Delivery: scenario.ExactlyOnce, Order: scenario.Unordered},
	} {
		s := resolved(t, parsed(t, onePhase+text))
		assert.Equal(t, want, s.GuaranteeOf(s.Subscribers[0]), text)
	}
}

func TestSetReachesEveryPartOfASystem(t *testing.T) {
	s := resolved(t, set(t, loadSystem(t), "db.slots", "3", "order.resend.budget", "5%", "mailer.consume.ack_wait", "null",
		"mailer.link.bandwidth", "1MB/s", "mailer.service_of.invoice", "1s", "billing.faults.1.members", "[1, 3]", "archive.topics", "[orders]"))

	assert.Equal(t, 3, s.Resources[0].Slots)
	assert.Equal(t, 0.05, s.Classes[0].Resend.Budget)
	assert.Zero(t, s.Subscribers[1].Consume.AckWait)
	assert.EqualValues(t, 1e6, s.Subscribers[1].Link.Bandwidth)
	assert.Equal(t, second, s.Subscribers[1].ServiceOf["invoice"])
	assert.Equal(t, &scenario.Ordinals{1, 3}, s.Subscribers[0].Faults[0].Members)
	assert.Equal(t, []string{"orders"}, s.Subscribers[2].Topics)
}

func TestASystemThatCannotWorkOrIsPastALimitIsRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"billing.consume.ack_wait=1s":               "is for a queue, and this is a log",
		"mailer.consume.partitions=2":               "is for a log, and this is a queue",
		"mailer.count=2":                            "cannot go with members",
		"mailer.bound.events=2":                     "prefetch bounds what a member holds",
		"billing.buffer={limit: 9, on_full: block}": "can only drop_oldest",
		"mailer.retry.ack_deadline=1s":              "cannot go with mode: in_place",
		"billing.uses=bd":                           `there is no resource "bd"`,
		"mailer.topics=[invoice]":                   `no class is published to "invoice"`,
		"mailer.service_of.order=1s":                `"mailer" does not receive "order"`,
		"billing.topics=[orders,invoices]":          "events would go round for ever",
		"invoice.from=biling":                       `there is no subscriber "biling"`,
		"invoice.keys=2":                            "cannot go with from",
		"invoice.resend.timeout=1s":                 "cannot go with from",
		"order.payload=1kB":                         "cannot go with a body",
		"billing.faults.1.members=[7]":              "the last is 6",
		"billing.faults.1.away=1s":                  "is both a crash and an absence",
		"mailer.faults.1.at=2m":                     "no event is due",
		"sale.set.archive.members=2":                "shared from the start",
		"expect.billing-1.pending=0":                "a limit binds them together",
		"mailer.consume.ack_wait=1us":               "is too short",
		"mailer.members=1001":                       "1,001 members is past the limit",
		"sale.set.billing.members=1001":             "1,001 members is past the limit",
		"billing.consume.partitions=2e4":            "20,000 partitions is past the limit",
		"mailer.consume.attempts=2e4":               "deliveries of one event is past the limit",
		"order.resend.attempts=101":                 "attempts to send one event is past the limit",
		"order.resend.attempts=50":                  "makes the last timeout longer",
		"mailer.faults.1.poison=2e6":                "poison events is past the limit",
		"publishers=1001":                           "is past the limit of 1,000",
		"sale.rate=1e7":                             "with every resend and stage",
	} {
		path, value, _ := strings.Cut(setting, "=")
		_, err := set(t, loadSystem(t), path, value).Resolve()
		assert.ErrorContains(t, err, want, setting)
	}
}

func TestABodyHasOneMessageToALineHoweverItWasSaved(t *testing.T) {
	const text = oneSubscriber + onePhase + "classes: [{name: command, body: data}]"
	for _, body := range []string{"a\nnaïve\n", "\ufeffa\r\n\r\nnaïve", utf16(t, "a\r\nnaïve\r\n")} {
		s, err := beside(t, body, text)
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "naïve"}, s.Classes[0].Lines())
	}
	for body, want := range map[string]string{"\n": "has no message", "a\n\xff": "not UTF-8", strings.Repeat("a\n", 1_000_001): "1,000,000 lines"} {
		_, err := beside(t, body, text)
		assert.ErrorContains(t, err, want)
	}
}
