package core

import (
	"fmt"
	"slices"
)

type route struct {
	prefix string
	inbox  *Inbox
}

// covers reports whether the prefix is made of whole leading segments of name.
func (r route) covers(name string) bool {
	n := len(r.prefix)
	atBoundary := n == 0 || n == len(name) || n < len(name) && name[n] == '.'
	return atBoundary && name[:n] == r.prefix
}

func (w *wiring) routeOf(name string) *Inbox {
	for _, r := range w.routes {
		if r.covers(name) {
			return r.inbox
		}
	}
	return nil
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
	// One change, not a removal and an addition: between those an emit would run inline.
	in.hub.rewire(func(w *wiring) {
		w.dropRoutes(func(r route) bool { return r.prefix == prefix })
		w.routes = append(w.routes, route{prefix, in})
		slices.SortFunc(w.routes, func(a, b route) int { return len(b.prefix) - len(a.prefix) })
	})
	return nil
}

// Unroute removes the route of exactly this prefix and reports whether there was one.
func (h *Hub) Unroute(prefix string) (found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.rewire(func(w *wiring) {
		found = w.dropRoutes(func(r route) bool { return r.prefix == prefix })
	})
	return found
}

// dropRoutes leaves w with its own copy of the routes that do not match.
func (w *wiring) dropRoutes(match func(route) bool) (found bool) {
	before := len(w.routes)
	w.routes = slices.DeleteFunc(slices.Clone(w.routes), match)
	return len(w.routes) < before
}
