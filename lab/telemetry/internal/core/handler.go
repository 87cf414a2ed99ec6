package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

// ErrDuplicateID refuses a second handler under one ID.
var ErrDuplicateID = errors.New("handler ID is already attached")

type handler struct {
	id       string
	hub      *Hub
	event    *definition
	run      any // a func(context.Context, M, D) of the event's own types
	onPanic  func(ctx context.Context, recovered any)
	detached atomic.Bool // for emits that still hold an older wiring
	failed   atomic.Bool // several emits may panic in it at once
}

// Attach adds run to the event's handlers. If run panics it is detached, and
// onPanic is called once, before the panicking stack unwinds.
func (e Event[M, D]) Attach(hub *Hub, id string, run func(context.Context, M, D), onPanic func(context.Context, any)) error {
	if run == nil {
		return fmt.Errorf("attach %q to %s: the handler is nil", id, e.Name())
	}
	hub.mu.Lock()
	defer hub.mu.Unlock()
	if taken := hub.handlers[id]; taken != nil {
		return fmt.Errorf("attach %q to %s: %w to %s", id, e.Name(), ErrDuplicateID, taken.event.name)
	}
	if hub.handlers == nil {
		hub.handlers = map[string]*handler{}
	}
	h := &handler{id: id, hub: hub, event: e.def, run: run, onPanic: onPanic}
	hub.handlers[id] = h
	hub.rewire(func(w *wiring) {
		w.handlers = with(w.handlers, e.def.index, append(slices.Clip(w.handlersOf(e.def)), h))
	})
	return nil
}

// Detach removes the handler with this ID and reports whether there was one.
func (h *Hub) Detach(id string) bool {
	h.mu.Lock()
	attached := h.handlers[id]
	h.mu.Unlock()
	return attached != nil && attached.detach()
}

// detach removes this very handler, never a later one that has taken its ID.
func (h *handler) detach() bool {
	h.hub.mu.Lock()
	defer h.hub.mu.Unlock()
	if h.detached.Swap(true) {
		return false
	}
	delete(h.hub.handlers, h.id)
	h.hub.rewire(func(w *wiring) {
		others := slices.DeleteFunc(slices.Clone(w.handlersOf(h.event)), func(other *handler) bool { return other == h })
		w.handlers = with(w.handlers, h.event.index, others)
	})
	return true
}

func (w *wiring) handlersOf(event *definition) []*handler {
	if w == nil || event.index >= len(w.handlers) {
		return nil
	}
	return w.handlers[event.index]
}

// call runs one handler and contains its panic. A runtime.Goexit passes through.
func call[M, D any](ctx context.Context, h *handler, measurements M, metadata D) {
	if h.detached.Load() {
		return
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			h.fail(ctx, recovered)
		}
	}()
	h.run.(func(context.Context, M, D))(ctx, measurements, metadata)
}

// fail detaches before it tells, so that a handler of failures which panics
// cannot be called about itself.
func (h *handler) fail(ctx context.Context, recovered any) {
	h.detach()
	if !h.failed.Swap(true) {
		h.onPanic(ctx, recovered)
	}
}
