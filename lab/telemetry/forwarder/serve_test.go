package forwarder_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/thejerf/suture/v4"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

func TestACapacityOutOfRangeFailsTheStart(t *testing.T) {
	for _, capacity := range []int{-1, 0, forwarder.MaxCapacity + 1} {
		f := forwarder.New(telemetry.NewHub(), "logs", forwarder.WithCapacity(capacity))
		assert.ErrorIs(t, f.Serve(t.Context()), forwarder.ErrInvalidCapacity)
		assert.ErrorContains(t, f.WaitServed(t.Context()), `forwarder "logs": capacity must be from 1 to 1048576, not`)
	}
}

func TestANameThatIsBeingServedFailsASecondStart(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		r.serve()
		err := forwarder.New(r.hub, "jobs").Serve(t.Context())
		assert.ErrorIs(t, err, forwarder.ErrAlreadyServed)
		assert.EqualError(t, err, `forwarder "jobs": name is already being served`)
		assert.NoError(t, r.send(1), "the first incarnation goes on")
	})
}

func TestWaitServedWaitsForAnIncarnationOrItsDeadline(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		time.AfterFunc(time.Minute, func() { _ = r.Serve(t.Context()) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, r.WaitServed(ctx), context.DeadlineExceeded)
		require.NoError(t, r.WaitServed(t.Context()))
		assert.NoError(t, r.send(1))
	})
}

func TestAStopNeitherDrainsNorWaitsAndCountsTheRestAsLost(t *testing.T) {
	withRig(t, 4, func(t *testing.T, r *rig) {
		stop := r.serve()
		require.NoError(t, r.send(1))
		release := r.block(2)
		require.NoError(t, r.send(3))

		assert.Equal(t, context.Canceled, stop())
		release()

		assert.Equal(t, []int{1, 2}, r.began.atRest())
		assert.EqualValues(t, 1, r.Handled(), "the handler that returned late is not among them")
		assert.Equal(t, forwarder.Drops{Lost: 2}, r.Totals())
	})
}

func TestAHandlerThatReturnsBecauseOfTheStopIsLostAndSetsOffNoOther(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		require.NoError(t, job.Attach(r.hub, "patient", func(ctx context.Context, _ int, _ gate) { <-ctx.Done() }))
		require.NoError(t, job.Attach(r.hub, "behind", func(context.Context, int, gate) { t.Error("a handler began after the stop") }))
		stop := r.serve()
		require.NoError(t, r.send(1))
		synctest.Wait()
		_ = stop()
		assert.Equal(t, forwarder.Drops{Lost: 1}, r.Totals())
	})
}

func TestAHandlerThatCallsGoexitEndsTheIncarnation(t *testing.T) {
	withRig(t, 4, func(t *testing.T, r *rig) {
		var given context.Context
		require.NoError(t, job.Attach(r.hub, "exit", func(ctx context.Context, _ int, _ gate) {
			given = ctx
			runtime.Goexit()
		}))
		stop := r.serve()
		release := r.block(1)
		require.NoError(t, r.send(2))
		release()

		assert.Equal(t, forwarder.ErrUnavailable, r.send(3))
		assert.Equal(t, forwarder.Drops{Lost: 2, Unavailable: 1}, r.Totals())
		assert.Error(t, given.Err(), "work that a handler began under its context ends with the incarnation")
		assert.ErrorIs(t, stop(), forwarder.ErrHandlerExited)
	})
}

func TestAnAbandonedHandlerNeitherHoldsNorFreesASlotOfTheNextIncarnation(t *testing.T) {
	withRig(t, 3, func(t *testing.T, r *rig) {
		stop := r.serve()
		releaseAbandoned := r.block(0)
		r.fill()
		_ = stop()

		r.serve()
		r.block(0)
		assert.Equal(t, 3, 1+r.fill())
		releaseAbandoned()
		assert.Zero(t, r.fill())
	})
}

func TestSutureRestartsAForwarderWhichThenReportsWhatWasLost(t *testing.T) {
	withRig(t, 4, func(t *testing.T, r *rig) {
		require.NoError(t, job.Attach(r.hub, "exit", func(_ context.Context, n int, _ gate) {
			if n == 1 {
				runtime.Goexit()
			}
		}))
		var restarted journal[string]
		supervisor := suture.New("test", suture.Spec{EventHook: func(e suture.Event) {
			if ended, ok := e.(suture.EventServiceTerminate); ok && ended.Restarting {
				restarted.add(ended.ServiceName)
			}
		}})
		supervisor.Add(r.Forwarder)
		ctx, cancel := context.WithCancel(t.Context())
		ended := supervisor.ServeBackground(ctx)
		require.NoError(t, r.WaitServed(ctx))

		release := r.block(1)
		require.NoError(t, r.send(2))
		release()
		assert.Equal(t, []string{"jobs"}, restarted.atRest())
		assert.Equal(t, []forwarder.Drops{{Lost: 2}}, r.reports.atRest())

		r.block(3)
		cancel()
		<-ended
		unstopped, err := supervisor.UnstoppedServiceReport()
		require.NoError(t, err)
		assert.Empty(t, unstopped, "a blocked handler does not hold up the supervisor's shutdown")
	})
}

func TestNoGoroutineIsLeftOnceABlockedHandlerIsReleased(t *testing.T) {
	before := goleak.IgnoreCurrent()
	hub, entered, g := telemetry.NewHub(), make(chan struct{}), make(gate)
	require.NoError(t, job.Attach(hub, "block", func(context.Context, int, gate) { close(entered); g.pass() }))
	t.Run("the incarnation stops with its handler blocked", func(t *testing.T) {
		f := forwarder.New(hub, "jobs")
		serveLive(t, f)
		require.NoError(t, forwarder.Send(f, job, 1, nil))
		<-entered
	})
	close(g)
	goleak.VerifyNone(t, before)
}
