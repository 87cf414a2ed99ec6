package lab_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/watch"
)

// A subscriber that can take 200 events a second is sent 1,000. Coalescing keeps it
// a quarter of a second behind, where a plain queue would need forty to catch up.
func ExampleSimulate() {
	r, err := lab.Simulate(context.Background(), lab.Scenario{
		Classes: []scenario.Class{{Name: "price", Kind: scenario.State, Keys: 50}},
		Subscribers: []scenario.Subscriber{{
			Name: "archive", Role: scenario.Slow, Service: 5 * time.Millisecond,
			Policy: map[string]scenario.Policy{"price": {Use: scenario.Coalesce}},
		}},
		Phases: []scenario.Phase{{Name: "rush", Duration: 10 * time.Second, Rate: 1000}},
	})
	if err != nil {
		log.Fatal(err)
	}
	archive := r.Total.Subscribers["archive"]
	fmt.Printf("%s: %d completed, %d replaced, at most %v ms stale\n", r.Verdict, archive.Completed, archive.Replaced, archive.StalenessMax)
	// Output: pass: 2050 completed, 7950 replaced, at most 255 ms stale
}

func ExampleRun() {
	smoke, err := scenario.Profile("smoke")
	if err != nil {
		log.Fatal(err)
	}
	r, err := lab.Run(context.Background(), smoke, lab.WithHandler("subscriber", func(ctx context.Context, e lab.Event) error {
		return nil // your code
	}))
	if err != nil {
		log.Fatal(err)
	}
	if err := r.WriteText(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output: phase=baseline published=1000 completed=1000 unaccounted=0 PASS
}

// Logging a run's mode changes with log/slog.
func ExampleWithTelemetry() {
	withoutTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime}))

	hub := telemetry.NewHub()
	err := watch.ModeChanged.Attach(hub, "log", func(ctx context.Context, change report.Transition, from watch.Source) {
		logger.InfoContext(ctx, "mode changed", "subscriber", from.Subscriber, "mode", change.Mode, "at", change.At.Duration())
	})
	if err != nil {
		log.Fatal(err)
	}
	adaptive, err := scenario.Profile("adaptive")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := lab.Simulate(context.Background(), adaptive, lab.WithTelemetry(hub, 0)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// level=INFO msg="mode changed" subscriber=slow mode=controlled at=8s
	// level=INFO msg="mode changed" subscriber=slow mode=normal at=1m10s
}
