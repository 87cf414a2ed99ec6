package core

import (
	"fmt"
	"maps"
	"strings"
)

// routes is a hub's routing table. Once published it never changes.
type routes struct {
	byPrefix map[string]*Inbox
	byEvent  []*Inbox // the answer for each event that was defined when the table was made
}

// of returns the inbox that an event is routed to, or nil.
func (r *routes) of(event *definition) *Inbox {
	if event.index < len(r.byEvent) {
		return r.byEvent[event.index]
	}
	return r.search(event.name)
}

// search tries the name itself, and then one segment fewer each time.
func (r *routes) search(name string) *Inbox {
	for len(r.byPrefix) > 0 {
		if inbox := r.byPrefix[name]; inbox != nil || name == "" {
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
		next := routes{byPrefix: map[string]*Inbox{}}
		maps.Copy(next.byPrefix, w.routes.byPrefix)
		edit(next.byPrefix)
		w.routes = next
	})
}

// resolve answers in advance for every event defined so far.
func (r *routes) resolve() {
	definitionsMu.Lock()
	defer definitionsMu.Unlock()
	if len(r.byEvent) == len(definitions) {
		return
	}
	r.byEvent = make([]*Inbox, len(definitions))
	for _, event := range definitions {
		r.byEvent[event.index] = r.search(event.name)
	}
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
