package lab_test

// Each of these runs could be given a wrong verdict by a lab that took its figures at face value.

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
)

func check(t *testing.T, r *lab.Report, name string) report.Check {
	t.Helper()
	c, ok := r.Check(name)
	require.True(t, ok, "there is no check %s", name)
	return c
}

func warnings(r *lab.Report) string { return strings.Join(r.Warnings, "\n") }

func TestABusThatServesInTurnNeedsTheSumOfItsHandlers(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, `
subscribers: [{name: s, count: 5, service: 1ms}]
phases: [{name: load, duration: 5s, rate: 800}]`), withDirectBus(deliver))

	assertFails(t, r, "keeps_up", "offered_load", "healthy_isolation")
	assert.InDelta(t, 20_000, float64(r.Ending.At), 100)
	assert.InDelta(t, 15_000, float64(r.Total.Subscribers["s-5"].AgeEnd.Max), 10)
	assert.InDelta(t, 14_850, check(t, r, "healthy_isolation").Observed, 30, "the whole run's figure is the worst")
	assert.Empty(t, check(t, r, "offered_load").Cause, "all five are alike")
	assert.Contains(t, check(t, r, "healthy_isolation").Detail, "s-1 in load")
}

const growing = `
classes: [{name: level, kind: state}]
subscribers: [{name: s, role: slow, service: 5ms}]
phases: [{name: load, role: overload, duration: 60s, rate: 1000}]`

func TestABacklogThatOutlastsTheDrainFails(t *testing.T) {
	onBothClocks(t, labtest.Parse(t, growing, "report=brief"), func(t *testing.T, r *lab.Report) {
		assertFails(t, r, "backlog")
		assert.EqualValues(t, 42_000, check(t, r, "backlog").Observed)
		assert.Contains(t, check(t, r, "backlog").Cause, "s was busy from 0 s to 60 s, and completed 200 events/s of the 1,000 that came")
	})
	t.Run("and is not called lost in a user's bus", func(t *testing.T) {
		r := labtest.TryVirtual(t, labtest.Parse(t, growing), withQueueBus(100_000, nil))

		assertFails(t, r, "backlog")
		assert.Equal(t, report.Outcomes{Completed: 18_000, Pending: 42_000}, r.Conservation[0].Outcomes)
		assert.Equal(t, report.Pass, check(t, r, "conservation").Verdict)
	})
}

func TestABacklogThatItsAuthorAskedForIsNotJudged(t *testing.T) {
	for _, setting := range []string{"expect={s: {pending: 100%}}", "expect={s/level: {pending: 100%}}"} {
		t.Run(setting, func(t *testing.T) {
			s := labtest.Parse(t, growing, setting)
			_, judged := labtest.Simulate(t, s).Check("backlog")
			assert.False(t, judged)

			r := labtest.TryVirtual(t, s, withQueueBus(100_000, nil))
			assert.Equal(t, report.Inconclusive, check(t, r, "conservation").Verdict, "that the bus still has them is only inferred")
		})
	}
	t.Run("but a limit on one phase excuses no other", func(t *testing.T) {
		assertFails(t, simulate(t, labtest.Parse(t, growing, `phases=[
			{name: calm, duration: 2s, rate: 100, expect: {s: {pending: 0}}}, {name: load, duration: 60s, rate: 1000}]`)), "backlog", "keeps_up")
	})
}

func TestAnEvictedSubscriberWasNotServedPromptly(t *testing.T) {
	s := labtest.Parse(t, `
classes: [{name: hint, kind: hint}]
subscribers: [{name: s, service: 100us}]
phases: [{name: calm, duration: 2s, rate: 100}, {name: rush, duration: 2s, rate: 100, burst: 200}]`)
	r := labtest.TryVirtual(t, s, lab.WithBus(func() lab.Bus {
		b := &evictingBus{}
		b.queueBus = newQueueBus(100, func(s lab.Subscriber, e lab.Event) {
			b.evicted = true
			s.Note("evicted: too slow")
			s.Declare(lab.Loss{IDs: []uint64{e.ID}})
		})
		return b
	}))

	assertFails(t, r, "healthy_isolation")
	assert.Contains(t, check(t, r, "healthy_isolation").Explain(), "evicted: too slow")
}

type evictingBus struct {
	*queueBus
	evicted bool
}

func (b *evictingBus) Publish(ctx context.Context, e lab.Event) error {
	if b.evicted {
		b.subscribers[0].Declare(lab.Loss{IDs: []uint64{e.ID}})
		return nil
	}
	return b.queueBus.Publish(ctx, e)
}

func twice(s lab.Subscriber, e lab.Event) { s.Deliver(e); s.Deliver(e) }

func TestARepeatIsLoad(t *testing.T) {
	const doubled = `
report: brief
classes: [{name: job, kind: command}]
subscribers: [{name: s, role: slow, service: 10ms}]
phases: [{name: load, role: overload, duration: 10s, rate: 60}]`
	r := labtest.TryVirtual(t, labtest.Parse(t, doubled), withDirectBus(twice))

	assertFails(t, r, "no_duplicates")
	assert.Equal(t, [3]int64{600, 1200, 600}, [3]int64{r.Conservation[0].Completed, r.Conservation[0].Deliveries, r.Conservation[0].Duplicates})
	assert.InDelta(t, 2000, float64(r.Total.Subscribers["s"].AgeEnd.Max), 20)

	for _, allowed := range []string{"expect={s: {duplicates: 100%}}", "guarantee.delivery=at_least_once"} {
		labtest.RunVirtual(t, labtest.Parse(t, doubled, allowed), withDirectBus(twice))
	}
}

func TestOrderIsJudgedByKeyWhereCommandsHaveKeys(t *testing.T) {
	swapsPairs := func() lab.Option {
		var held lab.Event
		return withDirectBus(func(s lab.Subscriber, e lab.Event) {
			if e.ID%2 == 1 {
				held = e
				return
			}
			s.Deliver(e)
			s.Deliver(held)
		})
	}
	keyed := func(settings ...string) lab.Scenario {
		return labtest.Parse(t, `
classes: [{name: job, kind: command, keys: 10, key_order: cycle}]
subscribers: [{name: s}]
phases: [{name: load, duration: 2s, rate: 100}]`, settings...)
	}
	assertFails(t, labtest.TryVirtual(t, keyed(), swapsPairs()))
	assertFails(t, labtest.TryVirtual(t, keyed("job.keys=1"), swapsPairs()), "order")
	assertFails(t, labtest.TryVirtual(t, keyed("job.keys=1", "guarantee.order=none"), swapsPairs()))
}

func TestARetryInPlaceHoldsItsWorker(t *testing.T) {
	s := labtest.Parse(t, `
classes: [{name: job, kind: command}]
subscribers: [{name: s, role: slow, service: 1ms, fail: 5%, retry: {attempts: 3, backoff: 100ms, mode: in_place}}]
phases: [{name: load, duration: 30s, rate: 500}]`)
	onBothClocks(t, s, func(t *testing.T, r *lab.Report) {
		load := r.Phases[0]
		assert.InDelta(t, 150, load.Rate(load.Subscribers["s"].Completed), 15)
		assert.InEpsilon(t, *load.Subscribers["s"].QueuePredicted, load.Subscribers["s"].QueueEnd, 0.05)
		assert.Contains(t, check(t, r, "backlog").Advice(), "requeue")
	})
}

// spawningBus starts a goroutine for each delivery.
type spawningBus struct {
	directBus
	running sync.WaitGroup
}

func newSpawningBus() *spawningBus {
	b := &spawningBus{}
	b.carry = func(s lab.Subscriber, e lab.Event) { b.running.Go(func() { s.Deliver(e) }) }
	return b
}

func (b *spawningBus) Close() error { b.running.Wait(); return nil }

func TestGoroutinesThatGrowWithTheBacklogAreWarnedOf(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, growing, "load.duration=5s"), lab.WithBus(newSpawningBus))

	assert.InDelta(t, 4000, r.Total.Subscribers["s"].SendersMax, 2)
	assert.Contains(t, warnings(r), "goroutines grow with the backlog")
}

func TestAMailboxThatTakesThePressureOffABusIsWarnedOf(t *testing.T) {
	short := []string{"overload.duration=3s", "controlled.duration=2s", "slo.settle=1s"}
	r := labtest.TryVirtual(t, labtest.Profile(t, "sustained-60s", short...), withQueueBus(64, nil))
	require.Contains(t, warnings(r), "took the pressure off the bus; --set slow_c.controller=null --set slow_c.policy=null removes it")

	r = labtest.TryVirtual(t, labtest.Profile(t, "sustained-60s", append(short, "slow_c.controller=null", "slow_c.policy=null")...), withQueueBus(64, nil))
	assert.NotContains(t, warnings(r), "pressure off")
	assert.Equal(t, "slow_c", check(t, r, "offered_load").Culprit)
}

func TestAPercentileIsJudgedExactly(t *testing.T) {
	onBothClocks(t, labtest.Parse(t, `
subscribers: [{name: s, role: slow, service: 1ms, faults: [{at: 5s, stall: 900ms}, {at: 15s, stall: 900ms}]}]
phases: [{name: load, duration: 160s, rate: 1}]
expect: {s: {age_p99: 10ms}}`), func(t *testing.T, r *lab.Report) { assertFails(t, r, "expect:s:age_p99") })

	for _, count := range []string{"16", "17"} {
		labtest.Simulate(t, labtest.Parse(t, `
subscribers: [{name: s, role: slow, service: 100ms, workers: 8, faults: [{at: 5s, stall: 5ms}]}]
phases: [{name: load, duration: 100s, rate: 10}]
expect: {s: {age_p99: 100ms}}`, "s.count="+count))
	}
}

func TestTheClassThatFillsABufferIsTheCause(t *testing.T) {
	onBothClocks(t, labtest.Parse(t, `
classes: [{name: small, kind: command, share: 1}, {name: large, kind: command, share: 20}]
subscribers: [{name: s, role: slow, service: 2ms, buffer: {limit: 20, on_full: reject}}]
phases: [{name: load, duration: 5s, rate: 2100}]
expect: {s/small: {rejected: 0}}`), func(t *testing.T, r *lab.Report) {
		assert.Contains(t, check(t, r, "expect:s/small:rejected").Cause, "the class large")
	})
}

const commands = `
classes: [{name: job, kind: command}]
subscribers: [{name: s}]
phases: [{name: load, duration: 2s, rate: 100}]`

func TestARejectionThatTheSenderNeverHeardOfExcusesNoCommand(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, commands), withDirectBus(func(s lab.Subscriber, e lab.Event) {
		if e.ID == 8 {
			s.Declare(lab.Loss{Outcome: bus.Rejected, IDs: []uint64{7}})
		}
		if e.ID != 7 {
			s.Deliver(e)
		}
	}))

	assertFails(t, r, "durable_safety")
}

type refusingBus struct{ directBus }

func (b *refusingBus) Publish(ctx context.Context, e lab.Event) error {
	if e.ID%2 == 0 {
		return errors.New("payload too large")
	}
	return b.directBus.Publish(ctx, e)
}

func TestARefusalIsNotBlamedOnASubscriber(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, commands, "expect={s: {completed: 100%}}"),
		lab.WithBus(func() lab.Bus { return &refusingBus{directBus{carry: deliver}} }))

	c := check(t, r, "expect:s:completed")
	assert.Contains(t, c.Cause, "payload too large")
	assert.Empty(t, c.Culprit)
}

func TestAtMostOnceToleratesLostStateButNoLostCommand(t *testing.T) {
	lossy := withDirectBus(func(s lab.Subscriber, e lab.Event) {
		if e.ID%10 != 0 {
			s.Deliver(e)
		}
	})
	const tolerant = "guarantee.delivery=at_most_once"
	r := labtest.RunVirtual(t, labtest.Parse(t, commands, tolerant, "job.kind=state"), lossy)

	assert.EqualValues(t, 20, r.Conservation[0].Unaccounted)
	assertFails(t, labtest.TryVirtual(t, labtest.Parse(t, commands, tolerant), lossy), "conservation", "durable_safety")
}

func TestSeveralRunsFailOnTheWorst(t *testing.T) {
	runs := 0
	r := labtest.TryVirtual(t, labtest.Parse(t, commands), lab.WithRuns(4), lab.WithBus(func() lab.Bus {
		if runs++; runs == 3 {
			return &directBus{carry: twice}
		}
		return &directBus{carry: deliver}
	}))

	assertFails(t, r, "no_duplicates")
	assert.True(t, slices.Contains(r.Notes, "the worst of several runs: 1 failed, 0 were inconclusive and 3 passed"), r.Notes)
}

// pickyStore takes no record of over a kilobyte.
type pickyStore struct{ records []mailbox.Record }

func (s *pickyStore) Put(_ context.Context, records []mailbox.Record) (int, error) {
	for i, r := range records {
		if len(r.Data) > 1000 {
			return i, mailbox.ErrTooLarge
		}
		s.records = append(s.records, r)
	}
	return len(records), nil
}
func (s *pickyStore) Remove(context.Context, []string) error         { return nil }
func (s *pickyStore) Load(context.Context) ([]mailbox.Record, error) { return s.records, nil }

func TestACommandThatIsTooLargeForTheStoreIsRefusedAlone(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, `
classes: [{name: small, kind: command}, {name: large, kind: command, payload: 2kB}]
subscribers: [{name: s, policy: {small: {use: durable}, large: {use: durable}}}]
phases: [{name: load, duration: 1s, burst: 400}]
expect: {s: {rejected: 0}}`), lab.WithStore(func(context.Context, string) (mailbox.Store, error) { return &pickyStore{}, nil }))

	small, large := r.Conservation[0], r.Conservation[1]
	assert.Equal(t, report.Outcomes{Completed: small.Published}, small.Outcomes)
	assert.Equal(t, report.Outcomes{Rejected: large.Published}, large.Outcomes)
	assert.Contains(t, check(t, r, "expect:s:rejected").Cause, "the store of s")
}

// closedBus refuses all that falls due in half a minute.
type closedBus struct{ directBus }

func (b *closedBus) Publish(ctx context.Context, e lab.Event) error {
	if e.ID > 500 && e.ID <= 3500 {
		return errors.New("closed")
	}
	return b.directBus.Publish(ctx, e)
}

func TestABusThatRefusesForALongTimeIsNotStuck(t *testing.T) {
	labtest.RunVirtual(t, labtest.Parse(t, commands, "load.duration=40s", "expect.s.rejected=3000"), lab.WithRuns(20),
		lab.WithBus(func() lab.Bus { return &closedBus{directBus{carry: deliver}} }))
}

func TestAHandlersErrorsAndSlowCallsAreNamed(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, commands, "expect={s: {failed: 0}}"),
		lab.WithHandler("s", func(context.Context, lab.Event) error { return errors.New("HTTP 503") }))
	assert.Contains(t, check(t, r, "expect:s:failed").Cause, "HTTP 503")

	r = labtest.TryVirtual(t, labtest.Parse(t, commands, "s.workers=8"), lab.WithHandler("s", func(_ context.Context, e lab.Event) error {
		if e.ID%20 == 0 {
			time.Sleep(500 * time.Millisecond)
		}
		return nil
	}))
	assert.Contains(t, check(t, r, "healthy_isolation").Cause, "took up to 500 ms")
}

// mortalStore is out of reach from one instant on.
type mortalStore struct {
	pickyStore
	dies time.Time
}

func (s *mortalStore) Ping(context.Context) error {
	if time.Now().After(s.dies) {
		return errors.New("connection refused")
	}
	return nil
}

func (s *mortalStore) Put(ctx context.Context, records []mailbox.Record) (int, error) {
	if err := s.Ping(ctx); err != nil {
		return 0, err
	}
	return s.pickyStore.Put(ctx, records)
}

func TestAStoreThatDiesIsDatedAndIsTheCause(t *testing.T) {
	s := labtest.Parse(t, commands, "load.duration=10s", "s.policy.job.use=durable", "expect={s: {rejected: 0}}")
	r := labtest.TryVirtual(t, s, lab.WithStore(func(context.Context, string) (mailbox.Store, error) {
		return &mortalStore{dies: time.Now().Add(3 * time.Second)}, nil
	}))

	at := slices.IndexFunc(r.Incidents, func(i report.Incident) bool { return i.Kind == report.StoreOutage })
	require.NotEqual(t, -1, at, "%v", r.Incidents)
	assert.InDelta(t, 3500, float64(r.Incidents[at].At), 1500)
	assert.Contains(t, check(t, r, "expect:s:rejected").Cause, "the store of s was out of reach")
}
