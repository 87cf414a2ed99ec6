// Package core is the machinery that telemetry and telemetry/forwarder share.
//
// A routed emit must reach a forwarder's queue with its static types intact, or
// its values would be boxed. Go has no generic interface methods, so the hub and
// the queue live together here, and the two public packages define their types
// from these.
package core

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"sync"
)

// Event is an event definition with measurements M and metadata D.
type Event[M, D any] struct{ def *definition }

// definition is one pairing of a name with types. Its index is dense, so that
// hubs and queues find what they hold for an event in a slice, without hashing.
type definition struct {
	name  string
	index int
}

type identity struct {
	name  string
	types reflect.Type
}

var (
	definitionsMu sync.Mutex
	definitions   = map[identity]*definition{}
)

// Define returns the one event with this name and these types. It panics on a malformed name.
func Define[M, D any](name string) Event[M, D] {
	if err := CheckName(name); err != nil {
		panic("telemetry: " + err.Error())
	}
	definitionsMu.Lock()
	defer definitionsMu.Unlock()
	id := identity{name, reflect.TypeFor[payload[M, D]]()}
	if definitions[id] == nil {
		definitions[id] = &definition{name: name, index: len(definitions)}
	}
	return Event[M, D]{definitions[id]}
}

// A star is refused because "http.*" looks like a route and would match nothing.
var wellFormed = regexp.MustCompile(`^[^.*\s]+(\.[^.*\s]+)*$`)

// CheckName says why text is not a dotted name, if so.
func CheckName(name string) error {
	if !wellFormed.MatchString(name) {
		return fmt.Errorf("%q is not a name: want segments joined by dots, none empty and none with a space or a star", name)
	}
	return nil
}

// Name returns the event's dotted name.
func (e Event[M, D]) Name() string { return e.def.name }

// Emit sends the event along its route or, if it has none, runs its handlers.
func (e Event[M, D]) Emit(ctx context.Context, hub *Hub, measurements M, metadata D) {
	// The rest is a call away, so that an event nobody wants costs this one test.
	if wiring := hub.wiring.Load(); !wiring.ignores(e.def) {
		e.dispatch(ctx, wiring, measurements, metadata)
	}
}

func (e Event[M, D]) dispatch(ctx context.Context, wiring *wiring, measurements M, metadata D) {
	if inbox := wiring.routeOf(e.def); inbox != nil {
		_ = e.Send(inbox, measurements, metadata) // The inbox has counted any refusal.
		return
	}
	for _, h := range wiring.handlersOf(e.def) {
		call(ctx, h, measurements, metadata)
	}
}

// EmitInline runs the event's handlers on this goroutine, whatever the routes say.
func (e Event[M, D]) EmitInline(ctx context.Context, hub *Hub, measurements M, metadata D) {
	for _, h := range hub.wiring.Load().handlersOf(e.def) {
		call(ctx, h, measurements, metadata)
	}
}

// Send queues the event for the inbox's running incarnation, or counts a refusal.
func (e Event[M, D]) Send(inbox *Inbox, measurements M, metadata D) error {
	q := inbox.Queue.Load()
	if q == nil {
		return inbox.refuse(ErrUnavailable)
	}
	position, err := q.claim()
	if err != nil {
		return inbox.refuse(err)
	}
	l, ok := q.laneAt(e.def.index).(*lane[M, D])
	if !ok {
		l = openLane(q, inbox.Hub, e)
	}
	l.cells[position&q.mask] = payload[M, D]{measurements, metadata}
	q.publish(position, l)
	return nil
}

// Heard reports whether the event has a handler on the hub.
func (e Event[M, D]) Heard(hub *Hub) bool { return len(hub.wiring.Load().handlersOf(e.def)) > 0 }
