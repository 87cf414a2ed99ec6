package telemetry_test

import (
	"context"
	"io"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/telemetry"
)

var query = telemetry.NewSpan[string]("db.query")

func TestASpanEmitsStartThenStopAndTimesOnlyTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := telemetry.NewHub()
		starts, stops := record(t, hub, "start", query.Start), record(t, hub, "stop", query.Stop)
		exceptions := record(t, hub, "exception", query.Exception)
		require.NoError(t, query.Start.Attach(hub, "slow", func(context.Context, telemetry.SpanStart, string) { time.Sleep(time.Hour) }))
		began := time.Now()

		err := query.Run(t.Context(), hub, "select", func(context.Context) error {
			assert.Equal(t, []emission[telemetry.SpanStart, string]{{telemetry.SpanStart{Time: began}, "select"}}, *starts)
			assert.Empty(t, *stops)
			time.Sleep(time.Second)
			return io.EOF
		})

		assert.Equal(t, io.EOF, err)
		assert.Equal(t, []emission[telemetry.SpanStop, string]{{telemetry.SpanStop{Duration: time.Second, Err: io.EOF}, "select"}}, *stops)
		assert.Empty(t, *exceptions)
	})
}

func TestASpanEmitsExceptionAndLetsThePanicCarryOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := telemetry.NewHub()
		stops, exceptions := record(t, hub, "stop", query.Stop), record(t, hub, "exception", query.Exception)

		assert.PanicsWithValue(t, "boom", func() {
			_ = query.Run(t.Context(), hub, "select", func(context.Context) error {
				time.Sleep(time.Second)
				explode()
				return nil
			})
		})

		assert.Empty(t, *stops)
		require.Len(t, *exceptions, 1)
		exception := (*exceptions)[0].Measurements
		assert.Equal(t, time.Second, exception.Duration)
		assert.Equal(t, "boom", exception.Panic.Value)
		assert.Contains(t, string(exception.Panic.Stack), "explode")
	})
}

func TestASpanEmitsExceptionWhenItsGoroutineExits(t *testing.T) {
	hub := telemetry.NewHub()
	exceptions := record(t, hub, "exception", query.Exception)
	var caller sync.WaitGroup
	caller.Go(func() {
		_ = query.Run(t.Context(), hub, "select", func(context.Context) error { runtime.Goexit(); return nil })
		t.Error("Run returned after runtime.Goexit")
	})
	caller.Wait()
	require.Len(t, *exceptions, 1)
	assert.Nil(t, (*exceptions)[0].Measurements.Panic.Value)
}
