package examples_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// jobQueue is a channel of jobs. One that is not acknowledged goes to the back.
type jobQueue struct {
	jobs  chan bus.Event
	group bus.Group
	slots sync.WaitGroup
}

func newJobQueue() *jobQueue { return &jobQueue{jobs: make(chan bus.Event, 100_000)} }

func (q *jobQueue) CreateGroup(_ context.Context, g bus.Group) error {
	plain := scenario.Consume{Kind: scenario.Queue, Ack: scenario.AckAfter, Prefetch: g.Consume.Prefetch}
	if q.group.Name != "" || g.Consume != plain || g.Buffer != nil {
		return fmt.Errorf("%w: a jobQueue has one group, and no setting but prefetch", errors.ErrUnsupported)
	}
	q.group = g
	return nil
}

func (q *jobQueue) Join(ctx context.Context, m bus.Member) error {
	for range q.group.Consume.Prefetch {
		q.slots.Go(func() {
			for ctx.Err() == nil {
				select {
				case e := <-q.jobs:
					q.lend(ctx, m, e)
				case <-ctx.Done():
				}
			}
		})
	}
	return nil
}

func (q *jobQueue) lend(ctx context.Context, m bus.Member, e bus.Event) {
	answer := make(chan bus.Settlement, 2)
	defer context.AfterFunc(ctx, func() { answer <- bus.Nack })() // it left, or crashed
	m.Offer(bus.Delivery{Event: e, Settle: func(s bus.Settlement) error { answer <- s; return nil }})
	if <-answer == bus.Nack {
		q.jobs <- e
	}
}

func (q *jobQueue) Remaining(context.Context, string) (ids []uint64, _ error) {
	for q.slots.Wait(); len(q.jobs) > 0; {
		ids = append(ids, (<-q.jobs).ID)
	}
	return ids, nil
}

func (q *jobQueue) Publish(_ context.Context, e bus.Event) error    { q.jobs <- e; return nil }
func (q *jobQueue) Subscribe(context.Context, bus.Subscriber) error { return errors.ErrUnsupported }
func (q *jobQueue) Close() error                                    { q.slots.Wait(); return nil }

func TestAJobQueueHonoursTheQueueContract(t *testing.T) {
	labtest.TestQueue(t, func(*testing.T) bus.Queue { return newJobQueue() })
}
