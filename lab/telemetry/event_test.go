package telemetry_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/pressurelab/pressurelab/lab/telemetry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var requestDone = telemetry.NewEvent[int, string]("http.request.done")

type emission[M, D any] struct {
	Measurements M
	Metadata     D
}

// record attaches a handler that keeps what it is given. It takes no lock, so the
// race detector objects if the handler runs anywhere but on the test's goroutine.
func record[M, D any](t *testing.T, hub *telemetry.Hub, id string, event telemetry.Event[M, D]) *[]emission[M, D] {
	t.Helper()
	var seen []emission[M, D]
	require.NoError(t, event.Attach(hub, id, func(_ context.Context, m M, d D) {
		seen = append(seen, emission[M, D]{m, d})
	}))
	return &seen
}

func TestAnEventIsItsNameAndItsTwoTypes(t *testing.T) {
	hub := telemetry.NewHub()
	seen := record(t, hub, "log", requestDone)

	telemetry.NewEvent[int, string]("http.request.done").Emit(t.Context(), hub, 1, "the same event")
	telemetry.NewEvent[int, string]("http.request").Emit(t.Context(), hub, 2, "another name")
	telemetry.NewEvent[float64, string]("http.request.done").Emit(t.Context(), hub, 3, "other measurements")
	telemetry.NewEvent[int, bool]("http.request.done").Emit(t.Context(), hub, 4, true)

	assert.Equal(t, []emission[int, string]{{1, "the same event"}}, *seen)
	assert.Equal(t, "http.request.done", requestDone.Name())
}

func TestAMalformedNameIsRefusedWhereTheEventIsDefined(t *testing.T) {
	for _, name := range []string{"", ".", "http.", ".http", "http..done", "http.*", "http done", "http\n"} {
		want := fmt.Sprintf("telemetry: %q is not a name: want segments joined by dots, none empty and none with a space or a star", name)
		assert.PanicsWithValue(t, want, func() { telemetry.NewEvent[int, int](name) })
	}
}

func TestAnUnroutedEmitRunsHandlersInOrderWithTheEmittersContext(t *testing.T) {
	hub := telemetry.NewHub()
	var ran []string
	for _, id := range []string{"c", "a", "b"} {
		require.NoError(t, requestDone.Attach(hub, id, func(ctx context.Context, _ int, _ string) {
			assert.Same(t, t.Context(), ctx)
			ran = append(ran, id)
		}))
	}
	requestDone.Emit(t.Context(), hub, 200, "/")
	assert.Equal(t, []string{"c", "a", "b"}, ran)
}

func TestAnIDIsTakenUntilItsHandlerIsDetached(t *testing.T) {
	hub := telemetry.NewHub()
	first := record(t, hub, "log", requestDone)

	err := telemetry.NewEvent[int, int]("db.query").Attach(hub, "log", func(context.Context, int, int) {})
	require.ErrorIs(t, err, telemetry.ErrDuplicateID)
	assert.EqualError(t, err, `attach "log" to db.query: handler ID is already attached to http.request.done`)

	assert.True(t, hub.Detach("log"))
	assert.False(t, hub.Detach("log"))
	second := record(t, hub, "log", requestDone)
	requestDone.Emit(t.Context(), hub, 200, "/")
	assert.Empty(t, *first)
	assert.Len(t, *second, 1)
}

func TestANilHandlerIsRefused(t *testing.T) {
	assert.ErrorContains(t, requestDone.Attach(telemetry.NewHub(), "log", nil), "the handler is nil")
}

func TestAHandlerDetachedDuringAnEmitIsNotCalledByIt(t *testing.T) {
	hub := telemetry.NewHub()
	require.NoError(t, requestDone.Attach(hub, "first", func(context.Context, int, string) { hub.Detach("second") }))
	second := record(t, hub, "second", requestDone)
	requestDone.Emit(t.Context(), hub, 200, "/")
	assert.Empty(t, *second)
}

func TestHubsShareNothing(t *testing.T) {
	hub := telemetry.NewHub()
	private := record(t, hub, "log", requestDone)
	shared := record(t, telemetry.Default(), "log", requestDone)
	defer telemetry.Default().Detach("log")

	requestDone.Emit(t.Context(), telemetry.Default(), 200, "/")
	assert.Empty(t, *private)
	assert.Len(t, *shared, 1)
}

func TestAHandlerThatPanicsIsDetachedAndTheOthersGoOn(t *testing.T) {
	hub := telemetry.NewHub()
	failures := record(t, hub, "failures", telemetry.HandlerFailed)
	require.NoError(t, requestDone.Attach(hub, "broken", func(context.Context, int, string) { explode() }))
	sound := record(t, hub, "sound", requestDone)

	requestDone.Emit(t.Context(), hub, 200, "/")
	requestDone.Emit(t.Context(), hub, 404, "/")

	assert.Len(t, *sound, 2)
	assert.False(t, hub.Detach("broken"))
	require.Len(t, *failures, 1)
	failure := (*failures)[0]
	assert.Equal(t, telemetry.FailedHandler{ID: "broken", Event: "http.request.done"}, failure.Metadata)
	assert.Equal(t, "boom", failure.Measurements.Value)
	assert.Contains(t, string(failure.Measurements.Stack), "explode")
}

func TestAPanicThatNobodyListensForIsLogged(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	hub := telemetry.NewHub()
	require.NoError(t, requestDone.Attach(hub, "audit", func(context.Context, int, string) { explode() }))
	requestDone.Emit(t.Context(), hub, 200, "/")
	assert.Contains(t, logged.String(), "id=audit event=http.request.done cause=boom")
}

func explode() { panic("boom") }

func TestAHandlerOfFailuresThatPanicsIsNotToldAboutItself(t *testing.T) {
	hub := telemetry.NewHub()
	calls := 0
	require.NoError(t, telemetry.HandlerFailed.Attach(hub, "alarm", func(context.Context, telemetry.Panic, telemetry.FailedHandler) {
		calls++
		explode()
	}))
	require.NoError(t, requestDone.Attach(hub, "broken", func(context.Context, int, string) { explode() }))
	requestDone.Emit(t.Context(), hub, 200, "/")
	assert.Equal(t, 1, calls)
}

func TestAHandlerThatPanicsInSeveralEmitsAtOnceFailsOnce(t *testing.T) {
	const emitters = 4
	hub := telemetry.NewHub()
	var failures atomic.Int64
	require.NoError(t, telemetry.HandlerFailed.Attach(hub, "count", func(context.Context, telemetry.Panic, telemetry.FailedHandler) {
		failures.Add(1)
	}))
	var inside, done sync.WaitGroup
	inside.Add(emitters)
	require.NoError(t, requestDone.Attach(hub, "broken", func(context.Context, int, string) {
		inside.Done()
		inside.Wait()
		explode()
	}))
	for range emitters {
		done.Go(func() { requestDone.Emit(t.Context(), hub, 200, "/") })
	}
	done.Wait()
	assert.EqualValues(t, 1, failures.Load())
}

func TestALatePanicLeavesTheNextHolderOfTheIDAttached(t *testing.T) {
	hub := telemetry.NewHub()
	require.NoError(t, requestDone.Attach(hub, "log", func(context.Context, int, string) {
		hub.Detach("log")
		record(t, hub, "log", requestDone)
		explode()
	}))
	requestDone.Emit(t.Context(), hub, 200, "/")
	assert.True(t, hub.Detach("log"))
}
