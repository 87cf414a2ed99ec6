package peers

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/cskr/pubsub/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cskrBus is all that it takes to put github.com/cskr/pubsub in the lab.
type cskrBus struct {
	hub     *pubsub.PubSub[string, lab.Event]
	publish func(e lab.Event, topics ...string) // Pub or TryPub
	readers sync.WaitGroup
}

const cskrCapacity = 100

func withPub() *cskrBus {
	hub := pubsub.New[string, lab.Event](cskrCapacity)
	return &cskrBus{hub: hub, publish: hub.Pub}
}

func withTryPub() *cskrBus {
	b := withPub()
	b.publish = b.hub.TryPub
	return b
}

func (b *cskrBus) Subscribe(_ context.Context, s lab.Subscriber) error {
	events := b.hub.Sub(s.Topic)
	b.readers.Go(func() {
		for e := range events {
			s.Deliver(e)
		}
	})
	return nil
}

func (b *cskrBus) Publish(_ context.Context, e lab.Event) error {
	b.publish(e, e.Topic)
	return nil
}

func (b *cskrBus) Close() error {
	b.hub.Shutdown()
	b.readers.Wait()
	return nil
}

func TestCskrHonoursTheBusContract(t *testing.T) {
	t.Run("Pub", func(t *testing.T) { labtest.TestBus(t, func(*testing.T) lab.Bus { return withPub() }) })
	t.Run("TryPub", func(t *testing.T) { labtest.TestBus(t, func(*testing.T) lab.Bus { return withTryPub() }) })
}

// oneSlowSubscriber offers 2,000 events in two seconds to a subscriber that can take 1,000.
const oneSlowSubscriber = `
classes: [{name: order, kind: command}]
subscribers:
  - {name: healthy}
  - {name: slow, role: slow, service: 2ms}
phases: [{name: load, duration: 2s, rate: 1000}]
slo: {healthy_age_p99: 100ms}`

func TestCskrKeepsEveryoneFreshWhileAllKeepUp(t *testing.T) {
	s := labtest.Parse(t, oneSlowSubscriber, "slow.service=500us")

	labtest.RunVirtual(t, s, lab.WithBus(withPub))
	labtest.RunVirtual(t, s, lab.WithBus(withTryPub))
}

func TestCskrPubHoldsEveryoneUpBehindOneSlowSubscriber(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, oneSlowSubscriber), lab.WithBus(withPub))

	assert.Contains(t, failed(r), "healthy_isolation")
	healthy := r.Total.Subscribers["healthy"]
	assert.EqualValues(t, 2000, healthy.Completed, "nothing is lost")
	// The last event gets through once the slow subscriber has room for it, 3.8 s in.
	assert.InDelta(t, 1800*time.Millisecond, healthy.AgeEnd.Max.Duration(), float64(20*time.Millisecond))
}

func TestCskrTryPubLosesEventsInSilence(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, oneSlowSubscriber), lab.WithBus(withTryPub))

	require.Subset(t, failed(r), []string{"conservation", "durable_safety"})
	assert.NotContains(t, failed(r), "healthy_isolation")
	slow := r.Total.Subscribers["slow"]
	assert.InDelta(t, 2000-1000-cskrCapacity, slow.Unaccounted, 5, "all but what it served and what its channel held")
	assert.Zero(t, slow.Dropped, "the bus owns up to none of it")
}

func failed(r *lab.Report) (names []string) {
	for _, check := range r.Unmet() {
		if check.Verdict == report.Fail {
			names = append(names, check.Name)
		}
	}
	return names
}
