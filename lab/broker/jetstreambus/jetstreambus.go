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
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsurl"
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
		return workqueue.Open(ctx, b, setup)
	}
}

// Embedded starts a server on loopback for each run, with its files in a temporary
// folder, and removes both when the bus closes.
func Embedded() bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (_ bus.Bus, err error) {
		dir, err := os.MkdirTemp("", "pressurelab-jetstream-")
		if err != nil {
			return nil, err
		}
		server, err := natsserver.Start(natsserver.Options{StoreDir: dir})
		if err != nil {
			return nil, errors.Join(err, os.RemoveAll(dir))
		}
		stop := func() {
			server.Close()
			os.RemoveAll(dir)
		}
		b, err := workqueue.Open(ctx, &broker{name: "embedded JetStream", url: server.URL(), servers: 1, replicas: 1, setup: setup}, setup)
		if err != nil {
			stop()
			return nil, err
		}
		return workqueue.Embedded(b, stop), nil
	}
}

type broker struct {
	name, url         string
	servers, replicas int
	maxBytes          int64 // as the address gives it, or zero
	setup             bus.Setup

	js     jetstream.JetStream
	closed <-chan struct{}
	config jetstream.StreamConfig
	stream jetstream.Stream
}

func newBroker(list string, setup bus.Setup) (*broker, error) {
	urls, err := address.Parse(list)
	if err != nil {
		return nil, err
	}
	b := &broker{name: "JetStream at " + address.Redact(list), servers: len(urls), replicas: 1, setup: setup}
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

func (b *broker) String() string  { return b.name }
func (*broker) Separator() string { return "." }

// connect returns a connection, and a context that ends with it and says why.
func (b *broker) connect(transport *adapter.Transport, options ...nats.Option) (*nats.Conn, context.Context, error) {
	over, end := context.WithCancelCause(context.Background())
	conn, err := nats.Connect(b.url, append(options,
		natsurl.Options(b.url),
		nats.Name("pressurelab"),
		nats.SetCustomDialer(transport),
		nats.SkipHostLookup(),
		nats.Timeout(adapter.ConnectLimit/time.Duration(b.servers)),
		nats.PingInterval(24*time.Hour), // a stalled client must not hang up by itself
		nats.ClosedHandler(func(c *nats.Conn) { end(c.LastError()) }),
	)...)
	if err != nil {
		end(err)
	}
	return conn, over, err
}

func (b *broker) Open(transport *adapter.Transport) error {
	ctx, refuse := context.WithCancelCause(transport.Context())
	defer refuse(nil)
	conn, over, err := b.connect(transport, nats.MaxReconnects(-1), nats.ReconnectWait(adapter.RetryPause),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !strings.Contains(err.Error(), absent) { // the preflight reports its own
				refuse(err) // a forbidden request gets no answer
			}
		}))
	if err != nil {
		return err
	}
	b.closed = over.Done()
	if b.js, err = jetstream.New(conn); err != nil {
		conn.Close()
		return err
	}
	if err := adapter.Fits(b.setup, conn.MaxPayload(), "max_payload"); err != nil {
		return err
	}
	b.config = b.streamConfig()
	if err := workqueue.Preflight(ctx, b.apiNeeds(runNeeds...)...); err != nil {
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

func (b *broker) Trim(ctx context.Context) (map[workqueue.Shard]uint64, error) {
	state, err := b.state(ctx)
	return map[workqueue.Shard]uint64{{}: state.FirstSeq}, err
}

func (b *broker) state(ctx context.Context) (jetstream.StreamState, error) {
	ctx, cancel := context.WithTimeout(ctx, adapter.ConnectLimit)
	defer cancel()
	stream, err := b.js.Stream(ctx, b.config.Name)
	if err != nil {
		return jetstream.StreamState{}, err
	}
	return stream.CachedInfo().State, nil
}

func (b *broker) Close(ctx context.Context) (err error) {
	if b.js == nil {
		return nil
	}
	if b.stream != nil {
		err = b.js.DeleteStream(ctx, b.config.Name)
	}
	b.js.Conn().Close()
	<-b.closed
	return err
}
