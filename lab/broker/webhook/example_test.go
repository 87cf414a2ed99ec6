package webhook_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/webhook"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("ce-id") == "3" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	s, err := scenario.Parse("orders.yaml", []byte(`
classes: [{name: order, kind: command}]
subscribers: [{name: billing, workers: 4}]
phases: [{name: rush, duration: 100ms, rate: 100}]`))
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	service, err := webhook.Open(ctx, server.URL, webhook.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()
	r, err := lab.Run(ctx, s, lab.WithHandler("billing", service.Handle))
	if err != nil {
		log.Fatal(err)
	}
	for _, loss := range r.Losses {
		fmt.Println(loss.Outcome, loss.Cause, loss.IDs)
	}
	// Output:
	// failed HTTP 503 [3]
}
