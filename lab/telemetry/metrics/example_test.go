package metrics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/forwarder"
	"github.com/pressurelab/pressurelab/lab/telemetry/metrics"
)

func Example() {
	ctx := context.Background()
	box, err := mailbox.Open(ctx, mailbox.Config[string]{Handle: func(context.Context, mailbox.Message[string]) error { return nil }})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Shutdown(ctx)
	logs := forwarder.New(telemetry.NewHub(), "logs")

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Mailbox("orders", box), metrics.Forwarder(logs))

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(families[0].GetName())
	// Output: pressurelab_forwarder_capacity_events
}
