package lab_test

// Each case is a kind of fault that users of pub/sub systems meet, cut down to numbers
// small enough to check by arithmetic.

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
)

func TestASpikeOverflowsAChannel(t *testing.T) {
	s := fieldCase(t, "spike")
	onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		assert.Equal(t, report.Outcomes{Completed: 256, Dropped: 744}, r.Conservation[0].Outcomes)
		assert.Equal(t, ids(257, 1000), r.Losses[0].IDs)
	})
	t.Run("of a bus that tells nobody", func(t *testing.T) {
		s.Subscribers[0].Buffer = nil
		r := labtest.TryVirtual(t, s, withQueueBus(256, func(lab.Subscriber, lab.Event) {}))

		assertFails(t, r, "conservation")
		assert.Contains(t, []int64{743, 744}, r.Conservation[0].Unaccounted, "its reader may have taken one first")
	})
}

func TestOneBurstThrowsOffAPromptClient(t *testing.T) {
	onBothClocks(t, fieldCase(t, "thrown-off"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "durable_safety")
		assert.Equal(t, []report.Incident{{Subscriber: "client", At: 0, What: "disconnected: its buffer of 100 was full", Kind: report.Outage}}, r.Incidents)
		assert.Equal(t, ids(2, 200), r.Losses[0].IDs)
	})
}

func TestOneStalledSubscriberFreezesTheSender(t *testing.T) {
	onBothClocks(t, fieldCase(t, "frozen-sender"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "offered_load", "healthy_isolation")
		assert.Empty(t, r.Losses)
		assert.EqualValues(t, 4900, r.Total.PublisherBlocked)
		assert.InDelta(t, 4900, float64(r.Total.Subscribers["neighbour"].AgeEnd.Max), 10)
		assert.Zero(t, r.Total.OwnLateness.Max, "none of it is the lab's doing")
	})
}

func TestABusThatServesInTurnIsStoppedByItsFirstHandler(t *testing.T) {
	r := labtest.TryVirtual(t, fieldCase(t, "served-in-turn"), withDirectBus(deliver),
		lab.WithHandler("first", func(ctx context.Context, _ lab.Event) error {
			<-ctx.Done()
			return ctx.Err()
		}))

	progress, _ := r.Check("progress")
	assert.Equal(t, report.Fail, progress.Verdict)
	assert.Contains(t, progress.Detail, "first")
	assert.Equal(t, []report.Stuck{
		{Who: "publisher", Outside: true, Doing: "in Publish", Waiting: true, Outstanding: ids(1, 1)},
		{Who: "first", Doing: "in its handler", Outstanding: ids(1, 1)},
		{Who: "second", Doing: "waiting for events", Waiting: true, Outstanding: ids(1, 1)},
	}, r.Stuck)
	assert.Contains(t, r.Stacks, `"subscriber":"first"`)
	assert.InDelta(t, 10_000, float64(r.Ending.At), 100)
}

func TestAHandlerThatPublishesIntoItsOwnFullQueueEndsTheRun(t *testing.T) {
	var bus *queueBus
	r := labtest.TryVirtual(t, fieldCase(t, "own-queue"),
		lab.WithBus(func() lab.Bus { bus = newQueueBus(16, nil); return bus }),
		lab.WithHandler("echo", func(ctx context.Context, _ lab.Event) error {
			return bus.Publish(ctx, lab.Event{Key: "reply"})
		}))

	progress, _ := r.Check("progress")
	assert.Equal(t, report.Fail, progress.Verdict)
	assert.Equal(t, report.NoProgress, r.Ending.Reason)
	assert.Contains(t, progress.Detail, "echo")
}

func TestABacklogThatNothingCapsFailsWithNothingLost(t *testing.T) {
	onBothClocks(t, fieldCase(t, "uncapped"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "expect:reader:queue_max")
		assert.Equal(t, report.Outcomes{Completed: 10_000}, r.Conservation[0].Outcomes)
		assert.InDelta(t, 9000, r.Total.Subscribers["reader"].QueueMax, 1)
		assert.EqualValues(t, 10_000+90_000, r.Ending.At)
	})
}

func TestAFullDiskRejectsWhatItCannotKeep(t *testing.T) {
	s := fieldCase(t, "full-disk")
	onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		assert.Equal(t, report.Outcomes{Completed: 100, Rejected: 100}, r.Conservation[0].Outcomes)
		assert.Contains(t, strings.Join(r.Warnings, "\n"), "100 commands rejected")
	})
	t.Run("and a store that says all is well is caught", func(t *testing.T) {
		r := labtest.TryVirtual(t, s, lab.WithStore(func(context.Context, string) (mailbox.Store, error) { return forgetfulStore{}, nil }))

		assertFails(t, r, "durable_safety")
		require.Len(t, r.Violations, 1)
		assert.Equal(t, report.NotStored, r.Violations[0].Breach)
	})
}

type forgetfulStore struct{}

func (forgetfulStore) Put(_ context.Context, records []mailbox.Record) (int, error) {
	return len(records), nil
}
func (forgetfulStore) Remove(context.Context, []string) error         { return nil }
func (forgetfulStore) Load(context.Context) ([]mailbox.Record, error) { return nil, nil }

func TestWorkRedeliveredWhileInHandTakesEffectOnce(t *testing.T) {
	onBothClocks(t, fieldCase(t, "redelivered"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r)
		assert.Equal(t, report.Outcomes{Completed: 10}, r.Conservation[0].Outcomes)
		assert.EqualValues(t, 10, r.Conservation[0].Redeliveries)
		assert.EqualValues(t, 20, r.Total.Subscribers["worker"].Handler.Count, "half of the work was wasted")
	})
}

func TestAPauseIsNotHiddenByTheLoadGenerator(t *testing.T) {
	onBothClocks(t, fieldCase(t, "hidden-pause"), func(t *testing.T, r *lab.Report) {
		ages := r.Total.Subscribers["reader"].AgeEnd

		assert.EqualValues(t, 10_000, ages.Count)
		assert.InDelta(t, 1300, float64(ages.P99), 2)
		assert.EqualValues(t, 1400, ages.Max)
	})
}
