package core

import (
	"sync"
	"sync/atomic"
)

// Hub holds handlers, routes and the inboxes of forwarder names.
type Hub struct {
	wiring atomic.Pointer[wiring] // nil until the first change

	mu       sync.Mutex // serialises changes; an emit never takes it
	handlers map[string]*handler
	inboxes  map[string]*Inbox
}

// wiring is all that an emit reads. Once published it never changes.
type wiring struct {
	handlers [][]*handler // by event index, in the order attached
	routes   []route      // longest prefix first
}

// rewire publishes an edited shallow copy of the wiring, so edit must clone any
// slice that it changes. The caller holds h.mu.
func (h *Hub) rewire(edit func(*wiring)) {
	var next wiring
	if current := h.wiring.Load(); current != nil {
		next = *current
	}
	edit(&next)
	h.wiring.Store(&next)
}

// with returns a copy of s, grown if need be, that has v at index i.
func with[T any](s []T, i int, v T) []T {
	next := make([]T, max(len(s), i+1))
	copy(next, s)
	next[i] = v
	return next
}
