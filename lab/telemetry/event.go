package telemetry

import (
	"context"
	"log/slog"
	"runtime/debug"

	"github.com/pressurelab/pressurelab/lab/telemetry/internal/core"
)

// ErrDuplicateID is wrapped by [Event.Attach] when the hub has a handler under that ID.
var ErrDuplicateID = core.ErrDuplicateID

// An Event defines something that happens, with measurements of type M (how much,
// how long) and metadata of type D (to what). It works with any hub. Make one with
// [NewEvent]; the zero Event is not usable.
type Event[M, D any] core.Event[M, D]

// NewEvent defines an event. The name is segments joined by dots, such as
// "http.request.done". Like [regexp.MustCompile] it is meant for package-level
// variables, and panics if a segment is empty or holds a space or a star.
//
// The same name and types give the same event; with other types the name is
// another event, with handlers of its own. A definition lasts as long as the
// program, so put what varies in the metadata, not in the name.
func NewEvent[M, D any](name string) Event[M, D] { return Event[M, D](core.Define[M, D](name)) }

// Name returns the event's dotted name.
func (e Event[M, D]) Name() string { return core.Event[M, D](e).Name() }

// Emit announces the event on a hub. Unrouted, it runs the handlers with ctx before
// it returns. Routed, it hands a shallow copy of the values to the forwarder and
// leaves ctx behind; if the forwarder refuses, the event is counted and dropped.
func (e Event[M, D]) Emit(ctx context.Context, hub *Hub, measurements M, metadata D) {
	core.Event[M, D](e).Emit(ctx, (*core.Hub)(hub), measurements, metadata)
}

func (e Event[M, D]) emitInline(ctx context.Context, hub *Hub, measurements M, metadata D) {
	core.Event[M, D](e).EmitInline(ctx, (*core.Hub)(hub), measurements, metadata)
}

// Attach adds a handler for the event, under an ID that is unique on the hub. The
// handler may be called from several goroutines at once. If it panics it is
// detached, [HandlerFailed] is emitted, and the other handlers go on.
func (e Event[M, D]) Attach(hub *Hub, id string, handler func(ctx context.Context, measurements M, metadata D)) error {
	return core.Event[M, D](e).Attach((*core.Hub)(hub), id, handler, func(ctx context.Context, recovered any) {
		if !core.Event[Panic, FailedHandler](HandlerFailed).Heard((*core.Hub)(hub)) {
			slog.Error("telemetry: a handler panicked, and is detached", "id", id, "event", e.Name(), "cause", recovered, "stack", string(debug.Stack()))
		}
		HandlerFailed.emitInline(ctx, hub, Panic{Value: recovered, Stack: debug.Stack()}, FailedHandler{ID: id, Event: e.Name()})
	})
}

// HandlerFailed is emitted once for a handler that panicked, after it is detached.
// It ignores routes and runs where the handler did, so it cannot be dropped. If it
// has no handler, the failure is logged with [log/slog].
var HandlerFailed = NewEvent[Panic, FailedHandler]("telemetry.handler.failed")

// Panic is a recovered panic.
type Panic struct {
	Value any    // what was passed to panic
	Stack []byte // the goroutine's stack at the panic
}

// FailedHandler names a handler that was detached because it panicked.
type FailedHandler struct {
	ID    string
	Event string // the name of the event that it was handling
}
