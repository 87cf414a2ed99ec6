package forwarder_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/thejerf/suture/v4"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// An application routes a library's prefix, so that its own slow handler cannot
// hold the library up. The library does not change.
func Example_routeALibrary() {
	evicted := telemetry.NewEvent[int, string]("cache.entry.evicted") // the library's

	hub := telemetry.NewHub()
	diskIsBack := make(chan struct{})
	must(evicted.Attach(hub, "log", func(_ context.Context, bytes int, key string) {
		<-diskIsBack
		fmt.Printf("evicted %s: %d bytes\n", key, bytes)
	}))

	logs := forwarder.New(hub, "logs")
	must(logs.Route("cache"))
	supervisor := suture.NewSimple("app")
	supervisor.Add(logs)
	ctx, stop := context.WithCancel(context.Background())
	stopped := supervisor.ServeBackground(ctx)
	must(logs.WaitServed(ctx))

	evicted.Emit(ctx, hub, 512, "user/7")
	fmt.Println("the cache carries on")

	close(diskIsBack)
	must(logs.WaitEmpty(ctx)) // a stop does not drain
	stop()
	<-stopped
	// Output:
	// the cache carries on
	// evicted user/7: 512 bytes
}

// A package owns a forwarder, and decides for itself what a refusal means.
func Example_ownAForwarder() {
	sampled := telemetry.NewEvent[int, string]("probe.sampled")

	hub := telemetry.NewHub()
	collectorIsBack := make(chan struct{})
	must(sampled.Attach(hub, "export", func(context.Context, int, string) { <-collectorIsBack }))
	must(forwarder.Dropped.Attach(hub, "warn", func(_ context.Context, drops forwarder.Drops, from forwarder.Source) {
		fmt.Printf("%s dropped %+v\n", from.Forwarder, drops)
	}))

	samples := forwarder.New(hub, "samples", forwarder.WithCapacity(2))
	supervisor := suture.NewSimple("probe")
	supervisor.Add(samples)
	ctx, stop := context.WithCancel(context.Background())
	stopped := supervisor.ServeBackground(ctx)
	must(samples.WaitServed(ctx))

	var refused []int
	for n := range 3 {
		if err := forwarder.Send(samples, sampled, n, "cpu"); errors.Is(err, forwarder.ErrCapacityExceeded) {
			refused = append(refused, n)
		}
	}

	close(collectorIsBack)
	must(samples.WaitEmpty(ctx))
	fmt.Println("handled", samples.Handled(), "and kept back", refused)
	stop()
	<-stopped
	// Output:
	// samples dropped {Rejected:1 Lost:0 Unavailable:0}
	// handled 2 and kept back [2]
}
