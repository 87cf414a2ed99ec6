package lab

import (
	"context"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// The types that most uses of the lab need, under one import.
type (
	Scenario   = scenario.Scenario
	Report     = report.Report
	Bus        = bus.Bus
	Event      = bus.Event
	Subscriber = bus.Subscriber
	Loss       = bus.Loss
)

// Run runs a scenario on the real clock. An error means that the run could not
// start; a run that went badly has a report that says so. When ctx ends, so does the
// run, with a report of what it had done.
//
// Run returns even if a handler or a Publish never does. The progress check then
// fails, and that goroutine is left behind.
func Run(ctx context.Context, s Scenario, options ...Option) (*Report, error) {
	return settings(options).Run(ctx, s)
}

// Simulate is [Run] on a simulated clock. The same scenario gives the same report on
// any machine. It refuses an option that brings a bus, a handler or a store.
func Simulate(ctx context.Context, s Scenario, options ...Option) (*Report, error) {
	return settings(options).Simulate(ctx, s)
}

// Shed is the declaration of an event that a mailbox shed, for a bus that has one.
func Shed(e Event, why mailbox.Reason) Loss {
	outcome, accepted := map[mailbox.Reason]bus.Outcome{
		mailbox.Replaced: bus.Replaced, mailbox.Sampled: bus.Sampled, mailbox.Stale: bus.Stale, mailbox.Evicted: bus.Dropped,
	}[why]
	if !accepted {
		outcome = bus.Rejected
	}
	return Loss{Outcome: outcome, Cause: why.String(), IDs: []uint64{e.ID}}
}

// Effect is for a handler to call at the point where it really takes effect, such as
// a write. The check effects_once then fails if any event does so twice. A batch
// handler may name some of its events. Outside a run, Effect does nothing.
func Effect(ctx context.Context, only ...Event) { live.Effect(ctx, only) }
