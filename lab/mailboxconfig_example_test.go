package lab_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func ExampleMailboxConfig() {
	s, err := scenario.Parse("shop.yaml", []byte(`
classes: [{name: price, kind: state}]
subscribers: [{name: screen, service: 5ms, policy: {price: {use: coalesce}}}]
phases: [{name: rush, duration: 10s, rate: 1000}]`))
	if err != nil {
		log.Fatal(err)
	}
	config, err := lab.MailboxConfig[float64](s, "screen")
	if err != nil {
		log.Fatal(err)
	}
	config.Handle = func(_ context.Context, m mailbox.Message[float64]) error {
		fmt.Println(m.Key, m.Value)
		return nil
	}

	ctx := context.Background()
	box, err := mailbox.Open(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	defer box.Shutdown(ctx)
	if err := box.Put(ctx, mailbox.Message[float64]{Class: "price", Key: "tea", Value: 2.5}); err != nil {
		log.Print(err)
	}
	// Output: tea 2.5
}
