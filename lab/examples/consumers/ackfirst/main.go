// Ackfirst is a JetStream consumer on nats.go that acknowledges an order and then charges it.
//
// A crash between the two loses the order. -cure acknowledges afterwards.
package main

import (
	"flag"
	"log"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/examples/consumers/internal/billing"
	"github.com/pressurelab/pressurelab/lab/examples/consumers/internal/orders"
)

func main() {
	cure := flag.Bool("cure", false, "acknowledge after the work")
	flag.Parse()

	handle := ackThenCharge
	if *cure {
		handle = orders.ChargeThenAck
	}
	if err := orders.Consume(handle, jetstream.PullMaxMessages(10)); err != nil {
		log.Fatal(err)
	}
}

func ackThenCharge(m jetstream.Msg) error {
	if err := m.Ack(); err != nil {
		return err
	}
	return billing.Charge(m.Data())
}
