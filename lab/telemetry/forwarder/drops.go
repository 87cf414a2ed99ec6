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
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.dropsSince(Drops{})
}

// Unreported returns the drops that no [Dropped] event has carried yet. Reading
// them takes nothing away.
func (f *Forwarder) Unreported() Drops {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.dropsSince(f.reported)
}

func (f *Forwarder) dropsSince(d Drops) Drops {
	return Drops{f.inbox.Rejected.Load() - d.Rejected, f.lost - d.Lost, f.inbox.Unavailable.Load() - d.Unavailable}
}

// Handled returns how many of the name's events have been handled so far. An
// event that was executing at a stop is not among them, even if its handler returned.
func (f *Forwarder) Handled() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if q := f.inbox.Queue.Load(); q != nil {
		return f.handled + q.Handled()
	}
	return f.handled
}

// Slots returns how many events are queued or being handled, and how many may be.
// Both are zero while no incarnation runs.
func (f *Forwarder) Slots() (taken, capacity int) { return f.inbox.Queue.Load().Slots() }

// report emits the unreported drops, and returns how many refusals have now been
// reported. A stopped incarnation takes nothing: the counts are its successor's.
func (f *Forwarder) report(ctx context.Context) (refusals uint64) {
	var taken Drops
	f.mu.Lock()
	if ctx.Err() == nil {
		taken = f.dropsSince(f.reported)
	}
	r := &f.reported
	r.Rejected, r.Lost, r.Unavailable = r.Rejected+taken.Rejected, r.Lost+taken.Lost, r.Unavailable+taken.Unavailable
	refusals = r.Rejected + r.Unavailable
	f.mu.Unlock()
	if taken != (Drops{}) {
		core.Event[Drops, Source](Dropped).EmitInline(ctx, f.inbox.Hub, taken, Source{Forwarder: f.name})
	}
	return refusals
}
