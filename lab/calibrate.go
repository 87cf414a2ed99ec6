package lab

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/launch"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/telemetry"
)

const (
	calibrationEvents   = 100_000
	calibrationHandling = 10 // the fewest handlings that make a measurement
)

// Calibrate measures how many events a second a subscriber's handler completes on the
// real clock, with the subscriber's workers and batches and the scenario's events.
// It sets the subscriber's service time to match, in place of any other that it had, so
// that a run predicts its queue and [Simulate] can stand in for the handler.
//
// The handler is given as for [Run]. It is kept busy for a second, or for ten if it
// is very slow.
func Calibrate(ctx context.Context, s *Scenario, subscriber string, handler Option) (perSecond float64, err error) {
	resolved, err := s.Resolve()
	if err != nil {
		return 0, err
	}
	index := slices.IndexFunc(resolved.Subscribers, func(sub scenario.Subscriber) bool { return sub.Name == subscriber })
	handlers := settings([]Option{handler}).Handlers
	if index < 0 || handlers[subscriber] == nil {
		return 0, fmt.Errorf("calibrating %q needs a subscriber and a handler of that name", subscriber)
	}
	declared := resolved.Subscribers[index]
	atOnce := declared.Workers
	if declared.Batch != nil {
		atOnce *= declared.Batch.Size
	}
	var classes []scenario.Class
	for _, class := range resolved.Classes {
		if resolved.Receives(declared, class) {
			if class.Topic, class.Resend = "", nil; class.From != "" {
				class.From, class.On, class.Delay, class.Share = "", "", 0, 1
			}
			classes = append(classes, class)
		}
	}
	for _, length := range []time.Duration{time.Second, 10 * time.Second} {
		r, err := launch.Settings{Handlers: handlers, Hub: telemetry.NewHub()}.Run(ctx, Scenario{
			Name: resolved.Name, Topic: resolved.TopicsOf(declared)[0], Seed: resolved.Seed, Payload: resolved.Payload,
			Classes: classes, Tenants: resolved.Tenants, Drain: new(time.Duration),
			Subscribers: []scenario.Subscriber{{Name: subscriber, Workers: declared.Workers, Batch: declared.Batch}},
			Phases:      []scenario.Phase{{Name: "calibration", Duration: length, Burst: calibrationEvents}},
		})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return 0, fmt.Errorf("calibrating %q: %w", subscriber, err)
		}
		// Every event was due at the start, so the oldest age is the time that they took.
		// Counting is what sees busy keys, half-empty batches and quick failures.
		stats := r.Phases[0].Subscribers[subscriber]
		if stats.Completed == 0 && stats.Failed > 0 {
			return 0, fmt.Errorf("calibrating %q: every handling failed: %s", subscriber, r.Losses[0].Cause)
		}
		if stats.Handler.Count >= calibrationHandling {
			ended := float64(stats.AgeEnd.Count) / max(1, stats.AgeEnd.Max.Duration()).Seconds()
			perSecond = ended * float64(stats.Completed) / float64(stats.Completed+stats.Failed)
			*s = s.Clone()
			replaceService(&s.Subscribers[index], max(1, time.Duration(math.Round(float64(atOnce)/perSecond*float64(time.Second)))))
			return perSecond, nil
		}
	}
	return 0, fmt.Errorf("calibrating %q: fewer than %d handlings ended in ten seconds", subscriber, calibrationHandling)
}

// replaceService leaves no other time that would overrule the measured one, or add to it.
func replaceService(sub *scenario.Subscriber, measured time.Duration) {
	sub.Service, sub.ServiceOf, sub.ServicePercentiles, sub.ServiceQuantiles = measured, nil, nil, nil
	sub.ServiceFile, sub.ServiceColumn, sub.ServiceDir = "", "", ""
	if sub.Batch != nil {
		sub.Batch.PerEvent = 0
	}
}
