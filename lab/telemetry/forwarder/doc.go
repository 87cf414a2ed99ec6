// Package forwarder runs telemetry handlers on a goroutine of their own, behind a
// bounded queue, so that a slow handler stalls the forwarder and never the emitter.
//
// Events reach a [Forwarder] in two ways. An application calls [Forwarder.Route]
// to divert every emit under a name prefix. A package that owns a forwarder calls
// [Send], and learns of each refusal. Neither waits: an event is queued at once or
// dropped at once. One producer's events are handled in the order sent.
//
// Each call of [Forwarder.Serve] is an incarnation, with a new and empty queue.
// Serve makes a Forwarder a Service of github.com/thejerf/suture/v4, which
// restarts it when it fails.
//
// Every event ends in one way, so that at rest
//
//	sent = handled + rejected + unavailable + lost
//
// It is rejected if the queue was full, unavailable if no incarnation was running,
// and lost if it was queued or executing when its incarnation stopped. The counts
// belong to the forwarder's name on its hub. A running incarnation reports them as
// the [Dropped] event, and [Forwarder.Totals] reads them at any time.
//
// A send copies its values into typed storage and allocates nothing, whatever
// their size. That storage is made at an event's first send in each incarnation:
// the size of its two types, times the capacity rounded up to a power of two.
package forwarder
