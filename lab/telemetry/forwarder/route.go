package forwarder

import (
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/internal/core"
)

// Route sends f every event emitted on its hub under prefix, in place of any route
// that the prefix had. A prefix matches whole segments, so "http" takes
// "http.request" and not "https.request". The longest prefix wins, and the empty
// one matches every event. An event that f refuses is counted and never runs inline.
//
// Route fails if the prefix is malformed or f is retired.
func (f *Forwarder) Route(prefix string) error { return f.named(f.inbox.Route(prefix)) }

// Unroute removes the route of exactly this prefix, and reports whether there was
// one. Events already queued are still handled by their forwarder.
func Unroute(hub *telemetry.Hub, prefix string) bool { return (*core.Hub)(hub).Unroute(prefix) }
