// Package watch defines the telemetry events of a run, for those who want to follow
// one as it goes. Attach a handler to a hub, and give lab.WithTelemetry that hub;
// without the option a run uses telemetry.Default.
//
// On the real clock the handlers run in a supervised forwarder of the run's own. One
// that is slow or blocked costs the run nothing: events are dropped, and the report
// counts them. On the sim clock they run inline. The ledger and the verdict never
// depend on these events.
package watch

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/telemetry"
)

var (
	// PhaseStarted is emitted for each phase, and for the final drain, which has no name.
	PhaseStarted = telemetry.NewEvent[Span, Source]("pressurelab.phase.started")

	// WindowClosed is emitted for each subscriber at the end of each window.
	WindowClosed = telemetry.NewEvent[Window, Source]("pressurelab.window.closed")

	// AlertRaised is emitted when a subscriber is falling behind.
	AlertRaised = telemetry.NewEvent[report.Alert, Source]("pressurelab.alert.raised")

	// ModeChanged is emitted when a subscriber enters or leaves controlled mode.
	ModeChanged = telemetry.NewEvent[report.Transition, Source]("pressurelab.mode.changed")
)

// Source says where in which run something happened.
type Source struct {
	Scenario   string
	Phase      string
	Subscriber string // empty for PhaseStarted
}

// Span is a stretch of a run, counted from its start. The drain's ends at its limit.
type Span struct {
	Start, End time.Duration
}

// Window is one subscriber's figures over a span.
type Window struct {
	Span
	report.Sample
}
