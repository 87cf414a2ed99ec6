// Jetstream is a JetStream consumer on nats.go, with the client's default buffer.
//
// Consume takes 500 messages ahead, and the server waits 30 s for each to be
// acknowledged. Behind a backlog the last ones wait for longer than that, so they are
// sent again and charged twice. -cure takes only what can be done in time.
package main

import (
	"flag"
	"log"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/examples/consumers/internal/orders"
)

func main() {
	cure := flag.Bool("cure", false, "take 10 messages ahead, not 500")
	flag.Parse()

	var options []jetstream.PullConsumeOpt
	if *cure {
		options = append(options, jetstream.PullMaxMessages(10))
	}
	if err := orders.Consume(orders.ChargeThenAck, options...); err != nil {
		log.Fatal(err)
	}
}
