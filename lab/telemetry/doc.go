// Package telemetry lets a library say what happened, and leaves it to the
// application to decide who listens and on which goroutine.
//
// An [Event] is a definition: a dotted name, a type for its measurements and a
// type for its metadata. It holds no handlers, so a library declares it once, as a
// package-level variable. A [Hub] holds the handlers and the routes. A program
// usually shares [Default], and parallel tests each make their own.
//
// An emit takes no lock and allocates nothing. It goes one of two ways:
//
//   - With no route, the event's handlers run on the emitter's goroutine, in the
//     order attached, before Emit returns. A slow handler slows the emitter.
//   - If the application has routed a prefix of the name to a forwarder (package
//     [github.com/pressurelab/pressurelab/lab/telemetry/forwarder]), the event is
//     queued there, or dropped and counted. Emit returns at once either way.
//
// A handler that panics is detached, and [HandlerFailed] says so. A [Span] times a
// piece of work. Both ignore routes.
package telemetry
