package telemetry

import "github.com/pressurelab/pressurelab/lab/telemetry/internal/core"

// A Hub holds handlers, routes and the counts of forwarder names. Hubs share
// nothing and own no goroutine. A Hub is safe for concurrent use, from inside a
// handler too, and must not be copied.
type Hub core.Hub

var defaultHub Hub

// Default returns the hub that the whole program shares.
func Default() *Hub { return &defaultHub }

// NewHub returns a private hub with no handlers and no routes.
func NewHub() *Hub { return new(Hub) }

// Detach removes the handler with this ID and reports whether there was one. It
// does not wait for a call of the handler that is already under way.
func (h *Hub) Detach(id string) bool { return (*core.Hub)(h).Detach(id) }
