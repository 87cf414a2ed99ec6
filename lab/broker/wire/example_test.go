package wire_test

import (
	"fmt"

	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
)

func Example() {
	var meter wire.Meter

	// In Publish.
	e := bus.Event{Topic: "orders/eu", ID: 7, Class: "order", Payload: []byte("two teas")}
	topic, message := wire.Topic("run1", e.Topic, "."), meter.Encoder().Encode(e)

	// In a subscription. After an error, call the subscriber's Foreign.
	got, err := meter.Decoder().Decode(message)

	fmt.Println(topic, got.ID, string(got.Payload), err, meter.Traffic().SentBytes)
	// Output: pressurelab.run1.orders_2Feu 7 two teas <nil> 35
}
