// Package natsbus runs the lab over core NATS.
//
// A slow subscriber loses events in one of two places. While its connection is
// read, they wait in the client, which drops the newest beyond pending_messages
// or pending_bytes and counts them: those are declared. While it is not, they
// wait in the server, which cuts the connection and counts nothing: the
// outage is reported, and the events stay unaccounted.
package natsbus

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsurl"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Opener joins the server at url, or a cluster at several with commas between.
// A URL is nats:// or tls://, and may carry USER:PASSWORD@ or TOKEN@. Its query may
// name files: creds or nkey to log in, and tls_ca, tls_cert and tls_key.
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		d, err := newDriver(url, setup.Run)
		if err != nil {
			return nil, err
		}
		return d.open(ctx, d, setup)
	}
}

type driver struct {
	url, run string
	servers  []*url.URL

	// Set when the publisher connects.
	maxPayload int64
	nodes      *cluster
}

func newDriver(url, run string) (*driver, error) {
	servers, err := address.Parse(url)
	return &driver{url: url, run: run, servers: servers}, err
}

// open makes a bus of as, which is d or a driver built on it.
func (d *driver) open(ctx context.Context, as adapter.Driver, setup bus.Setup) (adapter.Bus, error) {
	b, err := adapter.Open(ctx, as, setup.Run)
	if err != nil {
		return nil, err
	}
	if err := adapter.Fits(setup, d.maxPayload, "max_payload"); err != nil {
		b.Close()
		return nil, fmt.Errorf("%v: %w", as, err)
	}
	return b, nil
}

func (d *driver) String() string  { return "NATS at " + address.Redact(d.url) }
func (*driver) Separator() string { return "." }

func (*driver) Unapplied(o scenario.BusOptions) scenario.BusOptions {
	o.PendingMessages, o.PendingBytes, o.SocketBuffer = 0, 0, 0
	return o
}

// conn is a client whose close waits for its callbacks.
type conn struct {
	*nats.Conn
	closed chan struct{}
}

func (d *driver) connect(transport nats.CustomDialer, url string, lost func(error), more ...nats.Option) (conn, error) {
	c := conn{closed: make(chan struct{})}
	options := []nats.Option{
		natsurl.Options(d.url),
		nats.Name("pressurelab"),
		nats.SetCustomDialer(transport),
		nats.SkipHostLookup(), // the transport resolves names, within its own limit
		nats.Timeout(adapter.ConnectLimit / time.Duration(len(d.servers))),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(adapter.RetryPause),
		nats.ReconnectJitter(0, 0),
		// A client that cannot read the answers to its pings hangs up by itself,
		// which would hide what the server does to it.
		nats.PingInterval(24 * time.Hour),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				lost(err)
			}
		}),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
	}
	var err error
	c.Conn, err = nats.Connect(url, append(options, more...)...)
	return c, err
}

// roundTrip returns once the server has read all that was sent, and the client
// all that the server had for it.
func (c conn) roundTrip(limit time.Duration) error {
	if !c.IsConnected() {
		return nats.ErrDisconnected
	}
	return c.FlushTimeout(limit)
}

func (c conn) close() {
	c.Conn.Close()
	<-c.closed
}
