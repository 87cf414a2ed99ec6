package examples_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const overload = `
classes: [{name: price, kind: state, keys: 50}]
subscribers:
  - {name: screen}
  - {name: archive, role: slow, service: 5ms}
phases: [{name: rush, duration: 5s, rate: 1000}]`

// channelBus is the bus that everyone writes first.
type channelBus struct {
	queues  []chan lab.Event
	readers sync.WaitGroup
}

func newChannelBus() *channelBus { return &channelBus{} }

func (b *channelBus) Subscribe(_ context.Context, s lab.Subscriber) error {
	queue := make(chan lab.Event, 64)
	b.queues = append(b.queues, queue)
	b.readers.Go(func() {
		for e := range queue {
			s.Deliver(e)
		}
	})
	return nil
}

func (b *channelBus) Publish(_ context.Context, e lab.Event) error {
	for _, queue := range b.queues {
		queue <- e
	}
	return nil
}

func (b *channelBus) Close() error {
	for _, queue := range b.queues {
		close(queue)
	}
	b.readers.Wait()
	return nil
}

func TestAChannelBusHonoursTheAdapterContract(t *testing.T) {
	labtest.TestBus(t, func(*testing.T) lab.Bus { return newChannelBus() })
}

func TestAChannelBusMakesEveryoneWaitForItsSlowestSubscriber(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, overload), lab.WithBus(newChannelBus))

	isolation, _ := r.Check("healthy_isolation")
	t.Log(isolation.Explain())
	assert.Equal(t, report.Fail, isolation.Verdict)
	assert.Greater(t, isolation.Observed, 3000.0, "the screen takes no time, and is seconds behind")
	assert.Empty(t, r.Losses, "nothing is lost, which is why an ordinary test passes")
}
