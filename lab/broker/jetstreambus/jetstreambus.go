// Package jetstreambus runs the lab over JetStream, with a pull consumer for each
// subscriber.
//
// A run has one stream on disk, which keeps an event until every consumer of its
// topic has acknowledged it. A buffer is that stream's max_msgs.
package jetstreambus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
	"github.com/pressurelab/pressurelab/lab/broker/internal/workqueue"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Opener joins the server at url, or a cluster at several with commas between. A URL
// is jetstream:// or jetstream+tls://, with the credentials and options of package
// natsbus, and replicas and max_bytes for the stream. The bus is a [bus.Queue].
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		b, err := newBroker(url, setup)
		if err != nil {
			return nil, err
		}
		return workqueue.Open(ctx, b.Endpoint, b)
	}
}

// Embedded starts a server on loopback for each run, with its files in a temporary
// folder, and removes both when the bus closes.
func Embedded() bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		server, err := natsserver.StartTemporary(natsserver.Options{})
		if err != nil {
			return nil, err
		}
		b, _ := newBroker(server.URL(), setup) // the server's own URL is sound
		b.Name, b.stopServer = "embedded JetStream", server.Close
		return workqueue.Open(ctx, b.Endpoint, b)
	}
}

type broker struct {
	*adapter.Endpoint
	url        string
	stopServer func() // if it is embedded
	replicas   int
	maxBytes   int64 // as the address gives it, or zero

	conn   natsconn.Conn
	js     jetstream.JetStream
	config jetstream.StreamConfig
	stream jetstream.Stream
}

func newBroker(list string, setup bus.Setup) (*broker, error) {
	urls, err := address.Parse(list)
	if err != nil {
		return nil, err
	}
	b := &broker{Endpoint: &adapter.Endpoint{Name: "JetStream at " + address.Redact(list), Separator: ".", Setup: setup}, stopServer: func() {}, replicas: 1}
	var servers []string
	for _, u := range urls {
		if text := address.Take(u, "replicas"); text != "" {
			if b.replicas, err = strconv.Atoi(text); err != nil || b.replicas < 1 {
				return nil, fmt.Errorf("%v: replicas must be a number from 1", b)
			}
		}
		if text := address.Take(u, "max_bytes"); text != "" {
			size, err := scenario.ParseSize(text)
			if err != nil || size < 1 {
				return nil, fmt.Errorf("%v: max_bytes must be a size, such as 256MiB", b)
			}
			b.maxBytes = int64(size)
		}
		if strings.HasSuffix(u.Scheme, "tls") {
			u.Scheme = "tls"
		} else {
			u.Scheme = "nats"
		}
		servers = append(servers, strings.ReplaceAll(u.String(), ",", "%2C"))
	}
	b.url = strings.Join(servers, ",")
	return b, nil
}

func (b *broker) Open(transport *adapter.Transport) (err error) {
	ctx, refuse := context.WithCancelCause(transport.Context())
	defer refuse(nil)
	b.conn, err = natsconn.Dial(b.url, transport, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if !strings.Contains(err.Error(), absent) { // the preflight reports its own
			refuse(err) // a forbidden request gets no answer
		}
	}))
	if err != nil {
		return err
	}
	b.js, _ = jetstream.New(b.conn.Conn) // only an option can fail it
	if err := b.Fits(b.conn.MaxPayload(), "max_payload"); err != nil {
		return err
	}
	b.config = b.streamConfig()
	if err := b.preflight(ctx, runNeeds); err != nil {
		return err
	}
	switch b.stream, err = b.createStream(ctx, &b.config); {
	case errors.Is(err, nats.ErrNoResponders):
		return errors.New("the server does not have JetStream on: start it with -js")
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

// plainName is fit to name a stream or a consumer.
func plainName(name string) string { return strings.ReplaceAll(name, ".", "_") }

func (b *broker) Close(ctx context.Context) error {
	defer b.stopServer()
	if b.js != nil {
		defer b.conn.Close()
	}
	if b.stream == nil {
		return nil
	}
	return b.js.DeleteStream(ctx, b.config.Name)
}
