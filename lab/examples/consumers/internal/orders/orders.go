// Package orders reads orders from JetStream, for the two consumers on nats.go.
package orders

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/examples/consumers/internal/billing"
)

// Consume handles orders until SIGTERM, and then finishes those that it has taken.
func Consume(handle func(jetstream.Msg) error, options ...jetstream.PullConsumeOpt) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	connection, err := nats.Connect(os.Getenv("PRESSURE_URL"))
	if err != nil {
		return err
	}
	defer connection.Close()
	js, err := jetstream.New(connection)
	if err != nil {
		return err
	}
	consumer, err := js.CreateOrUpdateConsumer(ctx, os.Getenv("PRESSURE_STREAM"), jetstream.ConsumerConfig{
		Durable: os.Getenv("PRESSURE_GROUP"), FilterSubject: os.Getenv("PRESSURE_TOPIC"), AckPolicy: jetstream.AckExplicitPolicy,
	})
	if err != nil {
		return err
	}
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		if err := handle(m); err != nil {
			log.Print(err)
		}
	}, options...)
	if err != nil {
		return err
	}
	<-ctx.Done()
	consuming.Drain()
	<-consuming.Closed()
	return connection.Flush()
}

// ChargeThenAck asks for the order again if it could not be charged.
func ChargeThenAck(m jetstream.Msg) error {
	if err := billing.Charge(m.Data()); err != nil {
		return errors.Join(err, m.NakWithDelay(time.Second))
	}
	return m.Ack()
}
