package lab_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func TestEverySettingOfASubscriberReachesItsMailbox(t *testing.T) {
	s := labtest.Parse(t, `
window: 500ms
tenants: [{name: large}, {name: small}]
classes:
  - {name: price, kind: state}
  - {name: typing, kind: hint}
  - {name: order, kind: command, keys: 50}
  - {name: email, kind: command}
  - {name: audit, kind: command, topic: audits}
subscribers:
  - {name: auditor, topics: [audits]}
  - name: shop
    workers: 4
    batch: {size: 10, wait: 5ms}
    policy:
      price: {use: coalesce, order: busiest, max_wait: 3s}
      typing: {use: sample, keep_one_in: 4, ttl: 250ms, always: true}
      order: {use: durable, admit: publisher}
      email: {use: reject, limit: 70}
    controller: {kind: adaptive, enter: {age_p99: 2s, windows: 2, queue: 500}, leave: {queue: 20}}
    budgets: {large: 900}
    retry: {attempts: 6, backoff: 10ms, max_backoff: 1s, jitter: 20%}
    bound: {bytes: 1MB, events: 9000, when_full: shed_oldest}
    commands_first: true
phases: [{name: rush, duration: 1s, rate: 100}]`)

	config, err := lab.MailboxConfig[string](s, "shop")
	require.NoError(t, err)
	assert.Equal(t, mailbox.Config[string]{
		Classes: []mailbox.Class{
			{Name: "price", Kind: mailbox.State, Use: mailbox.Coalesce, Order: mailbox.Busiest, MaxWait: 3 * time.Second},
			{Name: "typing", Kind: mailbox.Hint, Use: mailbox.Sample, KeepOneIn: 4, TTL: 250 * time.Millisecond, Always: true},
			{Name: "order", Kind: mailbox.Command, Use: mailbox.Durable, Always: true, Keyed: true},
			{Name: "email", Kind: mailbox.Command, Use: mailbox.Reject, Limit: 70},
		},
		Workers: 4, BatchSize: 10, BatchWait: 5 * time.Millisecond,
		Controller: &mailbox.Controller{
			Window: 500 * time.Millisecond, Adaptive: true,
			Enter: mailbox.Thresholds{AgeP99: 2 * time.Second, Windows: 2, Queue: 500},
			Leave: mailbox.Thresholds{AgeP99: 300 * time.Millisecond, Windows: 5, Queue: 20},
		},
		Budgets:  map[string]float64{"large": 900},
		Attempts: 6, Backoff: 10 * time.Millisecond, MaxBackoff: time.Second, Jitter: 0.2, Requeue: true,
		Bound:         mailbox.Bound{Bytes: 1e6, Messages: 9000, WhenFull: mailbox.ShedOldest},
		CommandsFirst: true,
	}, config)
}

func TestTheMailboxOfALogsMemberTriesAgainInPlace(t *testing.T) {
	s := labtest.Parse(t, `
subscribers:
  - {name: steady, consume: {kind: log}, retry: {backoff: 10ms}}
  - {name: capped, consume: {kind: log}, retry: {backoff: 10ms, max_backoff: 1s}}
  - {name: doubling, consume: {kind: log}, retry: {backoff: 10ms, mode: in_place}}
phases: [{name: rush, duration: 1s, rate: 100}]`)

	for subscriber, longest := range map[string]time.Duration{"steady": 10 * time.Millisecond, "capped": time.Second, "doubling": 0} {
		config, err := lab.MailboxConfig[int](s, subscriber)
		require.NoError(t, err)
		assert.False(t, config.Requeue, subscriber)
		assert.Equal(t, longest, config.MaxBackoff, subscriber)
	}
}

func TestASubscriberThatNoMailboxCouldBeIsRefused(t *testing.T) {
	s := labtest.Parse(t, `
subscribers:
  - {name: buffered, buffer: {limit: 10}}
  - {name: hurried, retry: {ack_deadline: 1s}}
  - {name: paced, rate_limit: 10/s}
  - {name: sparing, batch: {size: 10, partial: true}}
  - {name: queued, members: 2, buffer: {limit: 10}}
phases: [{name: rush, duration: 1s, rate: 100}]`)

	for subscriber, advice := range map[string]string{
		"buffered": "use bound", "hurried": "give the handler a timeout", "paced": "wait for a limiter", "sparing": "fails as a whole",
		"nobody": "the scenario has buffered, hurried, paced, sparing, queued",
	} {
		_, err := lab.MailboxConfig[int](s, subscriber)
		assert.ErrorContains(t, err, advice)
	}
	_, err := lab.MailboxConfig[int](s, "queued")
	assert.NoError(t, err, "that buffer is the broker's")
	_, err = lab.MailboxConfig[int](lab.Scenario{}, "queued")
	assert.ErrorContains(t, err, "phases")
}
