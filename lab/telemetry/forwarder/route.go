package forwarder

import (
	"fmt"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/internal/core"
)

// Route sends f every event emitted on its hub under prefix, in place of any route
// that the prefix had. A prefix matches whole segments, so "http" takes
// "http.request" and not "https.request". The longest prefix wins, and the empty
// one matches every event. An event that f refuses is counted and never runs inline.
//
// Route fails if the prefix is malformed or f is retired.
func (f *Forwarder) Route(prefix string) error {
	if err := core.CheckName(prefix); err != nil && prefix != "" {
		return f.named(fmt.Errorf("prefix %w", err))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.retired {
		return f.named(ErrRetired)
	}
	f.inbox.Hub.Reroute(func(byPrefix map[string]*core.Inbox) { byPrefix[prefix] = &f.inbox })
	return nil
}

// Unroute removes the route of exactly this prefix, and reports whether there was
// one. Events already queued are still handled by their forwarder.
func Unroute(hub *telemetry.Hub, prefix string) (found bool) {
	(*core.Hub)(hub).Reroute(func(byPrefix map[string]*core.Inbox) {
		_, found = byPrefix[prefix]
		delete(byPrefix, prefix)
	})
	return found
}
