package lab_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/labtest"
	"github.com/pressurelab/pressurelab/lab/report"
)

const oneReader = `
subscribers: [{name: reader, role: slow}]
phases: [{name: steady, role: overload, duration: 1s, rate: 1000}]`

func sleeping(d time.Duration) lab.Handler {
	return func(context.Context, lab.Event) error {
		time.Sleep(d)
		return nil
	}
}

// eventsOf runs a scenario and returns what its reader was handed.
func eventsOf(t *testing.T, s lab.Scenario) (events []lab.Event) {
	labtest.RunVirtual(t, s, lab.WithHandler("reader", func(_ context.Context, e lab.Event) error {
		events = append(events, e)
		return nil
	}))
	return events
}

func TestAHandlerSeesTheWholeEnvelope(t *testing.T) {
	s := labtest.Parse(t, oneReader, "name=shop", "topic=orders", "payload=10kB")
	events := eventsOf(t, s)

	require.Len(t, events, 1000)
	first := map[string]lab.Event{}
	for i, e := range events {
		require.Equal(t, []any{"shop", "orders", uint64(i + 1), time.Duration(i) * time.Millisecond, 10_000},
			[]any{e.Scenario, e.Topic, e.ID, e.Due, len(e.Payload)})
		if e.Sequence == 1 && first[e.Class].ID == 0 {
			first[e.Class] = e
		}
	}
	assert.Equal(t, "device-0001", first["dashboard"].Key)
	assert.Equal(t, "session-0001", first["hint"].Key)
	assert.NoError(t, uuid.Validate(first["command"].Key))
	assert.Equal(t, events, eventsOf(t, s), "the seed decides everything")
}

func TestAHandlerStandsInForTheServiceTime(t *testing.T) {
	modelled := simulate(t, labtest.Parse(t, oneReader, "reader.service=5ms", "reader.workers=2"))
	real := labtest.RunVirtual(t, labtest.Parse(t, oneReader, "reader.workers=2"), lab.WithHandler("reader", sleeping(5*time.Millisecond)))

	assert.Equal(t, modelled.Total.Subscribers["reader"].AgeEnd, real.Total.Subscribers["reader"].AgeEnd)
	assert.Equal(t, modelled.Total.Subscribers["reader"].Busy, real.Total.Subscribers["reader"].Busy)
}

func TestAnErrorAPanicOrAnExitIsAFailedOutcome(t *testing.T) {
	r := labtest.TryVirtual(t, labtest.Parse(t, oneReader), lab.WithHandler("reader", func(_ context.Context, e lab.Event) error {
		switch e.ID {
		case 10:
			return errors.New("no such user")
		case 20:
			panic("out of range")
		case 30:
			runtime.Goexit()
		}
		return nil
	}))

	assert.Equal(t, report.Outcomes{Completed: 997, Failed: 3}, r.Total.Subscribers["reader"].Outcomes)
	require.Len(t, r.Losses, 3)
	assert.Equal(t, "no such user", r.Losses[0].Cause)
	assert.Equal(t, "panic: out of range", r.Losses[1].Cause)
	assert.Equal(t, ids(30, 30), r.Losses[2].IDs)
}

func TestABatchHandlerGetsFullBatchesOrWhatCameInTime(t *testing.T) {
	sizes := func(wait string) map[int]int {
		sizes := map[int]int{}
		labtest.RunVirtual(t, labtest.Parse(t, oneReader, "reader.batch.size=50", "reader.batch.wait="+wait),
			lab.WithBatchHandler("reader", func(_ context.Context, batch []lab.Event) error {
				sizes[len(batch)]++
				return nil
			}))
		return sizes
	}

	assert.Equal(t, map[int]int{50: 20}, sizes("1s"))
	assert.Equal(t, map[int]int{10: 100}, sizes("9.5ms"))
}

func TestOneStateKeyIsNeverInTwoHands(t *testing.T) {
	var inHand sync.Map
	s := labtest.Parse(t, oneReader, "reader.workers=8", "dashboard.keys=3")
	r := labtest.RunVirtual(t, s, lab.WithHandler("reader", func(_ context.Context, e lab.Event) error {
		if e.Class != "dashboard" {
			return nil
		}
		if _, taken := inHand.LoadOrStore(e.Key, true); taken {
			return errors.New("two workers have " + e.Key)
		}
		time.Sleep(7 * time.Millisecond)
		inHand.Delete(e.Key)
		return nil
	}))

	assert.Empty(t, r.Losses)
}

func TestAHandlersGoroutineCarriesItsSubscribersName(t *testing.T) {
	var names sync.Map
	labtest.RunVirtual(t, labtest.Parse(t, oneReader, "reader.count=2"), lab.WithHandler("reader", func(ctx context.Context, _ lab.Event) error {
		name, _ := pprof.Label(ctx, "subscriber")
		names.Store(name, true)
		return nil
	}))

	for _, name := range []string{"reader-1", "reader-2"} {
		_, seen := names.Load(name)
		assert.True(t, seen, name)
	}
}

func TestAHandlerForNobodyIsRefused(t *testing.T) {
	_, err := lab.Run(t.Context(), labtest.Parse(t, oneReader), lab.WithHandler("raeder", sleeping(0)))
	assert.ErrorContains(t, err, `"raeder", but the subscribers are ["reader"]`)

	_, err = lab.Simulate(t.Context(), labtest.Parse(t, oneReader), lab.WithHandler("reader", sleeping(0)))
	assert.ErrorContains(t, err, "real clock")
}

func TestCalibrationFeedsThePrediction(t *testing.T) {
	s := labtest.Parse(t, oneReader, "reader.workers=2")
	handler := lab.WithHandler("reader", sleeping(4*time.Millisecond))
	synctest.Test(t, func(t *testing.T) {
		perSecond, err := lab.Calibrate(t.Context(), &s, "reader", handler)
		require.NoError(t, err)
		assert.EqualValues(t, 500, perSecond)
	})

	steady := labtest.RunVirtual(t, s, handler).Phases[0].Subscribers["reader"]
	assert.EqualValues(t, 500, *steady.QueuePredicted)
	assert.InDelta(t, 500, steady.QueueEnd, 3)
}

func TestCalibrationTakesThePlaceOfEveryDeclaredServiceTime(t *testing.T) {
	for _, declared := range []string{
		"reader.service_percentiles={p50: 1us, p99: 2us}",
		"reader.service_of={dashboard: 1us, hint: 1us}",
		"reader.batch={size: 1, per_event: 4ms}",
	} {
		s := labtest.Parse(t, oneReader, declared)
		synctest.Test(t, func(t *testing.T) {
			_, err := lab.Calibrate(t.Context(), &s, "reader", lab.WithHandler("reader", sleeping(4*time.Millisecond)))
			require.NoError(t, err)
		})

		r, err := lab.Simulate(t.Context(), s)
		if assert.NoError(t, err, declared) {
			assert.InDelta(t, 750, r.Phases[0].Subscribers["reader"].QueueEnd, 3, declared)
		}
	}
}

func TestTheHandlerOfARetryTopicCanBeCalibrated(t *testing.T) {
	s := labtest.Parse(t, `
classes:
  - {name: order, kind: command}
  - {name: late, kind: command, from: billing, on: failure, delay: 30s, topic: retries}
subscribers: [{name: billing}, {name: again, topics: [retries]}]
phases: [{name: steady, duration: 1s, rate: 10}]`)
	synctest.Test(t, func(t *testing.T) {
		perSecond, err := lab.Calibrate(t.Context(), &s, "again", lab.WithHandler("again", sleeping(4*time.Millisecond)))

		require.NoError(t, err)
		assert.EqualValues(t, 250, perSecond)
	})
}

func TestCalibrationCountsWhatIsCompletedAndNotWhatTheWorkersCouldDo(t *testing.T) {
	twoKeys := labtest.Parse(t, tenKeys, "price.keys=2", "reader.workers=16")
	synctest.Test(t, func(t *testing.T) {
		perSecond, err := lab.Calibrate(t.Context(), &twoKeys, "reader", lab.WithHandler("reader", sleeping(10*time.Millisecond)))

		require.NoError(t, err)
		assert.InDelta(t, 200, perSecond, 0.001, "fourteen workers have no key to work on")
	})
}

func TestAHandlersFiguresAreThoseOfItsServiceTime(t *testing.T) {
	for _, setting := range []string{"s.policy.level.use=coalesce", "load.burst=3000"} {
		s := labtest.Parse(t, `
classes: [{name: level, kind: state, keys: 300}, {name: job, kind: command}]
subscribers: [{name: s, role: slow, service: 1087us}]
phases: [{name: load, role: overload, duration: 5s, rate: 1500}]`, setting)
		real := labtest.RunVirtual(t, s, lab.WithHandler("s", func(context.Context, lab.Event) error {
			time.Sleep(1087 * time.Microsecond)
			return nil
		}))

		assert.Equal(t, labtest.Simulate(t, s).Total.Subscribers, real.Total.Subscribers, setting)
	}
}
