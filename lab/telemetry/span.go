package telemetry

import (
	"context"
	"runtime/debug"
	"time"
)

// A Span is the three events that describe a piece of work with metadata D. They
// run on the caller's goroutine and ignore routes, so a start never lacks its end.
type Span[D any] struct {
	Start     Event[SpanStart, D]
	Stop      Event[SpanStop, D]
	Exception Event[SpanException, D]
}

// SpanStart measures the beginning of a span.
type SpanStart struct {
	Time time.Time
}

// SpanStop measures work that returned.
type SpanStop struct {
	Duration time.Duration // on the monotonic clock, without the handlers' time
	Err      error         // what the work returned
}

// SpanException measures work that panicked or called [runtime.Goexit].
type SpanException struct {
	Duration time.Duration
	Panic    Panic // its Value is nil after runtime.Goexit
}

// NewSpan defines the events name.start, name.stop and name.exception. It panics
// on a malformed name, as [NewEvent] does.
func NewSpan[D any](name string) Span[D] {
	return Span[D]{
		Start:     NewEvent[SpanStart, D](name + ".start"),
		Stop:      NewEvent[SpanStop, D](name + ".stop"),
		Exception: NewEvent[SpanException, D](name + ".exception"),
	}
}

// Run emits Start, calls work, emits Stop and returns work's error. If work does
// not return, Run emits Exception instead, and the panic or exit carries on.
func (s Span[D]) Run(ctx context.Context, hub *Hub, metadata D, work func(context.Context) error) (err error) {
	s.Start.emitInline(ctx, hub, SpanStart{Time: time.Now()}, metadata)
	began, returned := time.Now(), false
	defer func() {
		duration := time.Since(began)
		if returned {
			s.Stop.emitInline(ctx, hub, SpanStop{Duration: duration, Err: err}, metadata)
			return
		}
		cause := Panic{Value: recover(), Stack: debug.Stack()}
		s.Exception.emitInline(ctx, hub, SpanException{Duration: duration, Panic: cause}, metadata)
		if cause.Value != nil {
			panic(cause.Value)
		}
	}()
	err = work(ctx)
	returned = true
	return err
}
