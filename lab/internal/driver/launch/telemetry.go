package launch

import (
	"context"
	"errors"
	"time"

	"github.com/thejerf/suture/v4"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
	"github.com/pressurelab/pressurelab/lab/watch"
)

// emptyLimit is how long a finished run waits for its telemetry to be handled.
const emptyLimit = time.Second

// announcer turns a run's course into the events of package watch.
type announcer struct {
	ctx       context.Context
	plan      *schedule.Plan
	hub       *telemetry.Hub
	forwarder *forwarder.Forwarder // nil to emit inline
}

// announce sends to the run's own forwarder, rather than through a route, since
// runs that share a hub would replace each other's routes.
func announce[M any](a announcer, event telemetry.Event[M, watch.Source], measurements M, phase int, subscriber string) {
	source := watch.Source{Scenario: a.plan.Scenario.Name, Phase: a.plan.PhaseName(phase), Subscriber: subscriber}
	if a.forwarder == nil {
		event.Emit(a.ctx, a.hub, measurements, source)
		return
	}
	_ = forwarder.Send(a.forwarder, event, measurements, source) // the forwarder counts its refusals
}

func (a announcer) PhaseStarted(phase int) {
	span := watch.Span{Start: a.plan.Length, End: a.plan.Deadline}
	if phase < len(a.plan.Phases) {
		span = watch.Span{Start: a.plan.Phases[phase].Start, End: a.plan.Phases[phase].End}
	}
	announce(a, watch.PhaseStarted, span, phase, "")
}

func (a announcer) WindowClosed(subscriber string, w schedule.Window, sample report.Sample) {
	announce(a, watch.WindowClosed, watch.Window{Span: watch.Span{Start: w.Start, End: w.End}, Sample: sample}, w.Phase, subscriber)
}

func (a announcer) AlertRaised(alert report.Alert) {
	announce(a, watch.AlertRaised, alert, a.plan.PhaseAt(alert.At.Duration()), alert.Subscriber)
}

func (a announcer) ModeChanged(change report.Transition) {
	announce(a, watch.ModeChanged, change, a.plan.PhaseAt(change.At.Duration()), change.Subscriber)
}

// forward moves the announcer's handlers to a supervised forwarder. stop ends it,
// and returns its drops if it had any.
func (a *announcer) forward(run string, capacity int) (stop func() *report.TelemetryDrops, err error) {
	if capacity == 0 {
		capacity = max(forwarder.DefaultCapacity, 4*len(a.plan.Subscribers))
	}
	a.forwarder = forwarder.New(a.hub, "pressurelab-"+run, forwarder.WithCapacity(capacity))
	supervisor := suture.New("pressurelab", suture.Spec{EventHook: func(suture.Event) {}})
	supervisor.Add(a.forwarder)
	ctx, cancel := context.WithCancel(context.WithoutCancel(a.ctx))
	supervised := supervisor.ServeBackground(ctx)

	wait := func(until func(context.Context) error) error {
		limited, cancel := context.WithTimeout(ctx, emptyLimit)
		defer cancel()
		return until(limited)
	}
	stop = func() *report.TelemetryDrops {
		_ = wait(a.forwarder.WaitEmpty) // what is left is counted as lost
		cancel()
		<-supervised
		_ = a.forwarder.Retire() // fails only while it is served
		drops := a.forwarder.Totals()
		if drops == (forwarder.Drops{}) {
			return nil
		}
		return &report.TelemetryDrops{Rejected: int64(drops.Rejected), Lost: int64(drops.Lost), Unavailable: int64(drops.Unavailable)}
	}
	if err := wait(a.forwarder.WaitServed); errors.Is(err, forwarder.ErrInvalidCapacity) {
		stop()
		return nil, err
	}
	return stop, nil
}
