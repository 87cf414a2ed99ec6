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
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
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
		return d.open(ctx, setup)
	}
}

type driver struct {
	name, url, run string
	servers        []*url.URL
	limits         scenario.BusOptions // those that an embedded server has for every connection

	// Set when the publisher connects.
	maxPayload int64
	nodes      *cluster
}

func newDriver(url, run string) (*driver, error) {
	servers, err := address.Parse(url)
	return &driver{name: "NATS at " + address.Redact(url), url: url, run: run, servers: servers}, err
}

func (d *driver) open(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
	b, err := adapter.Open(ctx, d, setup.Run)
	if err != nil {
		return nil, err
	}
	if err := adapter.Fits(setup, d.maxPayload, "max_payload"); err != nil {
		b.Close()
		return nil, fmt.Errorf("%v: %w", d, err)
	}
	return b, nil
}

func (d *driver) String() string  { return d.name }
func (*driver) Separator() string { return "." }

// Unapplied includes a server limit that one subscriber sets for itself.
func (d *driver) Unapplied(o scenario.BusOptions) scenario.BusOptions {
	if o.ServerPendingBytes == d.limits.ServerPendingBytes {
		o.ServerPendingBytes = 0
	}
	if o.WriteDeadline == d.limits.WriteDeadline {
		o.WriteDeadline = 0
	}
	o.PendingMessages, o.PendingBytes = 0, 0
	return o
}

type conn struct{ natsconn.Conn }

func (d *driver) connect(transport nats.CustomDialer, lost func(error), more ...nats.Option) (conn, error) {
	c, err := natsconn.Dial(d.url, transport, append(more, nats.ReconnectJitter(0, 0), nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
		if err != nil {
			lost(err)
		}
	}))...)
	return conn{c}, err
}

// roundTrip returns once the server has read all that was sent, and the client
// all that the server had for it.
func (c conn) roundTrip(limit time.Duration) error {
	if !c.IsConnected() {
		return nats.ErrDisconnected
	}
	return c.FlushTimeout(limit)
}
