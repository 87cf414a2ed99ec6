package core

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests stop a producer half way through a send, which the public API cannot.

func number(t *testing.T) Event[int, int] {
	e, err := Define[int, int]("test.number")
	require.NoError(t, err)
	return e
}

// serve runs an incarnation until stop is called, and returns its queue.
func serve(t *testing.T, in *Inbox, capacity int) (q *queue, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	go in.Serve(ctx, capacity, func(context.Context, Drops) {})
	synctest.Wait()
	return in.queue.Load(), func() { cancel(); synctest.Wait() }
}

func TestADelayedProducerCannotTouchTheNextIncarnation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, e := new(Hub), number(t)
		in := hub.Inbox("test")
		old, stop := serve(t, in, 2)
		position, err := old.claim()
		require.NoError(t, err)
		stop()
		next, _ := serve(t, in, 2)

		old.publish(position, openLane(old, hub, e))
		_, err = old.claim()
		synctest.Wait()

		assert.Equal(t, ErrUnavailable, err, "a producer that had found the old queue and claimed nothing")
		assert.Zero(t, next.tail.Load())
		assert.Zero(t, in.Handled())
		total, _ := in.Drops()
		assert.Equal(t, Drops{Lost: 1}, total)
	})
}

func TestAQueueIsNotEmptyWhileAProducerIsHalfWayThroughASend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub, e := new(Hub), number(t)
		in := hub.Inbox("test")
		q, _ := serve(t, in, 2)
		position, err := q.claim()
		require.NoError(t, err)
		require.NoError(t, e.Send(in, 0, 0))

		emptied := make(chan error, 1)
		go func() { emptied <- in.WaitEmpty(t.Context()) }()
		synctest.Wait()
		assert.Empty(t, emptied)

		q.publish(position, openLane(q, hub, e))
		assert.NoError(t, <-emptied)
		assert.EqualValues(t, 2, in.Handled())
	})
}

// If an emit or a send took either lock, this test would never end.
func TestEmitsAndSendsGoOnWhileEveryLockIsHeld(t *testing.T) {
	hub, e := new(Hub), number(t)
	inline, err := Define[int, int]("other.number")
	require.NoError(t, err)
	calls := 0
	require.NoError(t, inline.Attach(hub, "count", func(context.Context, int, int) { calls++ }, nil))
	in := hub.Inbox("test")
	require.NoError(t, in.Route("test"))
	_, err = in.start(1)
	require.NoError(t, err)

	in.mu.Lock()
	defer in.mu.Unlock()
	hub.mu.Lock()
	defer hub.mu.Unlock()
	definitionsMu.Lock()
	defer definitionsMu.Unlock()

	inline.Emit(t.Context(), hub, 0, 0)
	e.Emit(t.Context(), hub, 0, 0)
	assert.Equal(t, 1, calls)
	assert.Equal(t, ErrCapacityExceeded, e.Send(in, 0, 0), "the routed emit has the only slot")
}
