package core

import (
	"fmt"
	"maps"
	"strings"
)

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

// reroute publishes an edited copy of the routes, as one change: between the
// removal of a route and the addition of its successor an emit would run inline.
// The caller holds h.mu.
func (h *Hub) reroute(edit func(byPrefix map[string]*Inbox)) {
	h.rewire(func(w *wiring) {
		w.routes = maps.Collect(maps.All(w.routes))
		edit(w.routes)
	})
}

// Route leads the prefix to this inbox, in place of any route it had.
func (in *Inbox) Route(prefix string) error {
	if prefix != "" {
		if err := checkName(prefix); err != nil {
			return fmt.Errorf("prefix %w", err)
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.retired {
		return ErrRetired
	}
	in.hub.mu.Lock()
	defer in.hub.mu.Unlock()
	in.hub.reroute(func(byPrefix map[string]*Inbox) { byPrefix[prefix] = in })
	return nil
}

// Unroute removes the route of exactly this prefix and reports whether there was one.
func (h *Hub) Unroute(prefix string) (found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reroute(func(byPrefix map[string]*Inbox) {
		_, found = byPrefix[prefix]
		delete(byPrefix, prefix)
	})
	return found
}
