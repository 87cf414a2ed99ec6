package core

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
)

// Hub holds handlers, routes and the forwarders' names.
type Hub struct {
	wiring atomic.Pointer[wiring] // nil until the first change

	mu       sync.Mutex // serialises changes; an emit never takes it
	handlers map[string]*handler

	forwarders sync.Map
}

// Forwarders is where package forwarder keeps what belongs to each name.
func (h *Hub) Forwarders() *sync.Map { return &h.forwarders }

// wiring is all that an emit reads. Once published it never changes.
type wiring struct {
	handlers [][]*handler      // by event index, in the order attached
	routes   map[string]*Inbox // by prefix

	// By event index, for each that was defined when the wiring was made.
	routed  []*Inbox
	ignored []bool // it has no route and no handler
}

func (w *wiring) ignores(event *definition) bool {
	return w == nil || uint(event.index) < uint(len(w.ignored)) && w.ignored[event.index]
}

// routeOf returns the inbox that an event is routed to, or nil.
func (w *wiring) routeOf(event *definition) *Inbox {
	if event.index < len(w.routed) {
		return w.routed[event.index]
	}
	return w.search(event.name)
}

// search tries the name itself, and then one segment fewer each time.
func (w *wiring) search(name string) *Inbox {
	for len(w.routes) > 0 {
		if inbox := w.routes[name]; inbox != nil || name == "" {
			return inbox
		}
		name = name[:max(strings.LastIndexByte(name, '.'), 0)]
	}
	return nil
}

// Reroute publishes an edited copy of the routes, as one change: between the
// removal of a route and the addition of its successor an emit would run inline.
func (h *Hub) Reroute(edit func(byPrefix map[string]*Inbox)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.rewire(func(w *wiring) {
		w.routes = maps.Collect(maps.All(w.routes))
		edit(w.routes)
	})
}

// rewire publishes an edited shallow copy of the wiring, so edit must clone any
// slice that it changes. The caller holds h.mu.
func (h *Hub) rewire(edit func(*wiring)) {
	var next wiring
	if current := h.wiring.Load(); current != nil {
		next = *current
	}
	edit(&next)
	definitionsMu.Lock()
	defer definitionsMu.Unlock()
	next.routed, next.ignored = make([]*Inbox, len(definitions)), make([]bool, len(definitions))
	for _, event := range definitions {
		inbox := next.search(event.name)
		next.routed[event.index], next.ignored[event.index] = inbox, inbox == nil && len(next.handlersOf(event)) == 0
	}
	h.wiring.Store(&next)
}

// with returns a copy of s, grown if need be, that has v at index i.
func with[T any](s []T, i int, v T) []T {
	next := make([]T, max(len(s), i+1))
	copy(next, s)
	next[i] = v
	return next
}
