package forwarder

import (
	"context"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/internal/core"
)

// Dropped reports the drops that no earlier report has carried. An incarnation
// emits it when it starts, if any count is not zero, and between events after a
// refusal; only the first can carry Lost. It runs on the forwarder's goroutine,
// ignores routes and takes no slot.
var Dropped = telemetry.NewEvent[Drops, Source]("telemetry.forwarder.dropped")

// Drops counts the events that were not handled, by cause.
type Drops struct {
	Rejected    uint64 // sent when the queue was full
	Lost        uint64 // queued or executing when an incarnation stopped
	Unavailable uint64 // sent when no incarnation was running
}

// Source names the forwarder that a [Dropped] event is about.
type Source struct {
	Forwarder string
}

// Totals returns every drop of the name so far, reported or not.
func (f *Forwarder) Totals() Drops {
	total, _ := f.inbox.Drops()
	return Drops(total)
}

// Unreported returns the drops that no [Dropped] event has carried yet. Reading
// them takes nothing away.
func (f *Forwarder) Unreported() Drops {
	_, unreported := f.inbox.Drops()
	return Drops(unreported)
}

// Handled returns how many of the name's events have been handled so far. An
// event that was executing at a stop is not among them, even if its handler returned.
func (f *Forwarder) Handled() uint64 { return f.inbox.Handled() }

// Slots returns how many events are queued or being handled, and how many may be.
// Both are zero while no incarnation runs.
func (f *Forwarder) Slots() (taken, capacity int) { return f.inbox.Slots() }

func (f *Forwarder) report(ctx context.Context, drops core.Drops) {
	core.Event[Drops, Source](Dropped).EmitInline(ctx, f.hub, Drops(drops), Source{Forwarder: f.String()})
}
