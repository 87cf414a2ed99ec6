package forwarder_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

func TestTheDefaultCapacityIs1024(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		r.Forwarder = forwarder.New(r.hub, "jobs")
		r.serve()
		r.block(0)
		assert.Equal(t, 1024, 1+r.fill())
	})
}

func TestTheEventBeingHandledStillHoldsItsSlot(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		r.serve()
		release := r.block(1)
		assert.Equal(t, forwarder.ErrCapacityExceeded, r.send(2))
		release()
		assert.NoError(t, r.send(3))
		assert.Equal(t, []int{1, 3}, r.began.atRest())
	})
}

func TestExactlyTheCapacityIsAdmittedOnEveryLapOfTheRing(t *testing.T) {
	const laps = 5
	for _, capacity := range []int{1, 2, 3, 7, 8, 9, 100} {
		withRig(t, capacity, func(t *testing.T, r *rig) {
			r.serve()
			for range laps {
				release := r.block(0)
				assert.Equal(t, capacity, 1+r.fill())
				release()
			}
			assert.EqualValues(t, laps*capacity, r.Handled())
			assert.Equal(t, forwarder.Drops{Rejected: laps}, r.Totals())
		})
	}
}

func TestASendWithNoIncarnationIsUnavailableAndIsNotKeptForLater(t *testing.T) {
	withRig(t, 4, func(t *testing.T, r *rig) {
		assert.Equal(t, forwarder.ErrUnavailable, r.send(1))
		require.ErrorIs(t, r.serve()(), context.Canceled)
		assert.Equal(t, forwarder.ErrUnavailable, r.send(2))
		r.serve()
		assert.Empty(t, r.began.atRest())
		assert.Equal(t, forwarder.Drops{Unavailable: 2}, r.Totals())
	})
}

func TestEventsOfSeveralTypesAreHandledInTheOrderSent(t *testing.T) {
	withRig(t, 8, func(t *testing.T, r *rig) {
		word := telemetry.NewEvent[string, struct{}]("test.word")
		require.NoError(t, word.Attach(r.hub, "words", func(_ context.Context, w string, _ struct{}) { r.began.add(len(w)) }))
		r.serve()
		release := r.block(1)
		require.NoError(t, forwarder.Send(r.Forwarder, word, "ab", struct{}{}))
		require.NoError(t, r.send(3))
		require.NoError(t, forwarder.Send(r.Forwarder, word, "abcd", struct{}{}))
		release()
		assert.Equal(t, []int{1, 2, 3, 4}, r.began.atRest())
	})
}

func TestAForwardedHandlerGetsTheForwardersContextAndNotTheProducers(t *testing.T) {
	type owner struct{}
	withRig(t, 1, func(t *testing.T, r *rig) {
		var seen journal[string]
		require.NoError(t, job.Attach(r.hub, "context", func(ctx context.Context, _ int, _ gate) {
			seen.add(fmt.Sprint(ctx.Value(owner{}), " ", ctx.Err()))
		}))
		require.NoError(t, r.Route("test"))
		serve(context.WithValue(t.Context(), owner{}, "forwarder"), r.Forwarder)

		producer, cancel := context.WithCancel(context.WithValue(t.Context(), owner{}, "producer"))
		cancel()
		job.Emit(producer, r.hub, 1, nil)
		assert.Equal(t, []string{"forwarder <nil>"}, seen.atRest())
	})
}

func TestAForwardedHandlerThatPanicsDoesNotEndTheIncarnation(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		var failed journal[string]
		require.NoError(t, telemetry.HandlerFailed.Attach(r.hub, "failures", func(_ context.Context, _ telemetry.Panic, h telemetry.FailedHandler) {
			failed.add(h.ID)
		}))
		require.NoError(t, job.Attach(r.hub, "broken", func(context.Context, int, gate) { panic("boom") }))
		require.NoError(t, r.Route(""), "if the failure took this route it would find the only slot taken")
		r.serve()

		require.NoError(t, r.send(1))
		assert.Equal(t, []string{"broken"}, failed.atRest())
		require.NoError(t, r.send(2))
		assert.Equal(t, []int{1, 2}, r.began.atRest())
		assert.Zero(t, r.Totals())
	})
}

func TestTheQueueDoesNotKeepAHandledEventAlive(t *testing.T) {
	withRig(t, 4, func(t *testing.T, r *rig) {
		r.serve()
		body := new([1024]byte)
		kept := weak.Make(body)
		require.NoError(t, forwarder.Send(r.Forwarder, telemetry.NewEvent[int, *[1024]byte]("test.body"), 0, body))
		synctest.Wait()
		runtime.GC()
		assert.Nil(t, kept.Value())
	})
}

func TestWaitEmptyReturnsOnceEveryEventAndReportIsThrough(t *testing.T) {
	withRig(t, 3, func(t *testing.T, r *rig) {
		require.NoError(t, job.Attach(r.hub, "slow", func(context.Context, int, gate) { time.Sleep(time.Second) }))
		r.serve()
		began := time.Now()
		r.fill()

		require.NoError(t, r.WaitEmpty(t.Context()))
		assert.Equal(t, 3*time.Second, time.Since(began))
		assert.EqualValues(t, 3, r.Handled())
		assert.Zero(t, r.Unreported())
	})
}

func TestWaitEmptyGivesUpAtItsDeadlineOrAtAStop(t *testing.T) {
	withRig(t, 3, func(t *testing.T, r *rig) {
		assert.ErrorIs(t, r.WaitEmpty(t.Context()), forwarder.ErrUnavailable)
		stop := r.serve()
		r.block(1)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, r.WaitEmpty(ctx), context.DeadlineExceeded)

		time.AfterFunc(time.Second, func() { _ = stop() })
		assert.ErrorIs(t, r.WaitEmpty(t.Context()), forwarder.ErrUnavailable)
	})
}
