package core_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
	"github.com/pressurelab/pressurelab/lab/telemetry/internal/core"
)

// These tests stop a producer half way through a send, which the public API cannot.

var number = core.Define[int, int]("test.number")

func routed(t *testing.T) (*core.Hub, *forwarder.Forwarder) {
	hub := telemetry.NewHub()
	f := forwarder.New(hub, "test", forwarder.WithCapacity(2))
	require.NoError(t, f.Route("test"))
	return (*core.Hub)(hub), f
}

// serve runs an incarnation until stop is called.
func serve(t *testing.T, f *forwarder.Forwarder) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	go f.Serve(ctx)
	synctest.Wait()
	return func() { cancel(); synctest.Wait() }
}

func TestADelayedProducerCannotTouchTheNextIncarnation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, f := routed(t)
		stop := serve(t, f)
		old := number.QueueOf(hub)
		finish, err := number.BeginSend(hub, old)
		require.NoError(t, err)
		stop()
		serve(t, f)

		finish()
		_, err = number.BeginSend(hub, old)
		synctest.Wait()

		assert.Equal(t, core.ErrUnavailable, err, "a producer that had found the old queue and claimed nothing")
		taken, _ := f.Slots()
		assert.Zero(t, taken)
		assert.Zero(t, f.Handled())
		assert.Equal(t, forwarder.Drops{Lost: 1}, f.Totals())
	})
}

func TestAQueueIsNotEmptyWhileAProducerIsHalfWayThroughASend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, f := routed(t)
		serve(t, f)
		finish, err := number.BeginSend(hub, number.QueueOf(hub))
		require.NoError(t, err)
		number.Emit(t.Context(), hub, 0, 0)

		emptied := make(chan error, 1)
		go func() { emptied <- f.WaitEmpty(t.Context()) }()
		synctest.Wait()
		assert.Empty(t, emptied)

		finish()
		assert.NoError(t, <-emptied)
		assert.EqualValues(t, 2, f.Handled())
	})
}

// If an emit or a send took either lock, this test would never end.
func TestEmitsAndSendsGoOnWhileEveryLockIsHeld(t *testing.T) {
	hub, inline, calls := new(core.Hub), core.Define[int, int]("other.number"), 0
	require.NoError(t, inline.Attach(hub, "count", func(context.Context, int, int) { calls++ }, nil))
	in := &core.Inbox{Hub: hub}
	in.Queue.Store(core.NewQueue(1))
	hub.Reroute(func(byPrefix map[string]*core.Inbox) { byPrefix["test"] = in })

	defer hub.LockAll()()
	inline.Emit(t.Context(), hub, 0, 0)
	number.Emit(t.Context(), hub, 0, 0)
	assert.Equal(t, 1, calls)
	assert.Equal(t, core.ErrCapacityExceeded, number.Send(in, 0, 0), "the routed emit has the only slot")
}
