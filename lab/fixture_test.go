package lab_test

import (
	"context"
	"flag"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

func TestMain(m *testing.M) {
	// The properties are seeded, so that they never flake. -rapid.seed=0 explores.
	if err := flag.Set("rapid.seed", "7007"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// onBothClocks puts the same questions to sim and to the real driver in virtual time.
func onBothClocks(t *testing.T, s lab.Scenario, examine func(*testing.T, *lab.Report)) {
	t.Run("sim", func(t *testing.T) { examine(t, simulate(t, s)) })
	t.Run("real", func(t *testing.T) { examine(t, labtest.TryVirtual(t, s)) })
}

func simulate(t *testing.T, s lab.Scenario, options ...lab.Option) *lab.Report {
	r, err := lab.Simulate(t.Context(), s, options...)
	require.NoError(t, err)
	return r
}

func fieldCase(t *testing.T, name string, settings ...string) lab.Scenario {
	return labtest.Load(t, "../testdata/cases/"+name+".yaml", settings...)
}

// assertFails wants exactly these checks to fail, in the report's order.
func assertFails(t *testing.T, r *lab.Report, checks ...string) {
	t.Helper()
	var failed []string
	for _, check := range r.Checks {
		if check.Verdict == report.Fail {
			failed = append(failed, check.Name)
		}
	}
	assert.Equal(t, checks, failed, "%v", r.Unmet())
	assert.NoError(t, r.Verify())
}

func ids(first, last uint64) []report.Range { return []report.Range{{First: first, Last: last}} }

// directBus calls each subscriber in turn on the publisher's goroutine, through carry.
type directBus struct {
	subscribers []lab.Subscriber
	carry       func(lab.Subscriber, lab.Event)
}

func deliver(s lab.Subscriber, e lab.Event) { s.Deliver(e) }

func withDirectBus(carry func(lab.Subscriber, lab.Event)) lab.Option {
	return lab.WithBus(func() *directBus { return &directBus{carry: carry} })
}

func (b *directBus) Subscribe(_ context.Context, s lab.Subscriber) error {
	b.subscribers = append(b.subscribers, s)
	return nil
}

func (b *directBus) Publish(_ context.Context, e lab.Event) error {
	for _, s := range b.subscribers {
		b.carry(s, e)
	}
	return nil
}

func (b *directBus) Close() error { return nil }

// queueBus has a channel and a goroutine for each subscriber. A full channel blocks
// the publisher, unless there is an overflow function to take the event.
type queueBus struct {
	size     int
	overflow func(lab.Subscriber, lab.Event)

	subscribers []lab.Subscriber
	queues      []chan lab.Event
	closed      chan struct{}
	readers     sync.WaitGroup
}

func newQueueBus(size int, overflow func(lab.Subscriber, lab.Event)) *queueBus {
	return &queueBus{size: size, overflow: overflow, closed: make(chan struct{})}
}

func withQueueBus(size int, overflow func(lab.Subscriber, lab.Event)) lab.Option {
	return lab.WithBus(func() *queueBus { return newQueueBus(size, overflow) })
}

func (b *queueBus) Subscribe(_ context.Context, s lab.Subscriber) error {
	queue := make(chan lab.Event, b.size)
	b.subscribers, b.queues = append(b.subscribers, s), append(b.queues, queue)
	b.readers.Go(func() {
		for {
			select {
			case e := <-queue:
				s.Deliver(e)
			case <-b.closed:
				return
			}
		}
	})
	return nil
}

func (b *queueBus) Publish(ctx context.Context, e lab.Event) error {
	for i, queue := range b.queues {
		if b.overflow != nil && len(queue) == b.size {
			b.overflow(b.subscribers[i], e)
			continue
		}
		select {
		case queue <- e:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (b *queueBus) Close() error {
	close(b.closed)
	b.readers.Wait()
	return nil
}

// longOnSim leaves a test out of a -short run. The race detector makes sim over ten times
// slower, and shorter tests take it along the same paths.
func longOnSim(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates for long: run it without -short")
	}
}
