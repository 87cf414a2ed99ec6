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
		return open(ctx, &driver{url: url}, "NATS at "+address.Redact(url), setup)
	}
}

type driver struct {
	adapter.Endpoint
	url     string
	servers []*url.URL
	limits  scenario.BusOptions // those that an embedded server has for every connection
	nodes   *cluster            // once the publisher has connected
}

func open(ctx context.Context, d *driver, name string, setup bus.Setup) (_ bus.Bus, err error) {
	d.Endpoint = adapter.Endpoint{Name: name, Separator: ".", Setup: setup}
	if d.servers, err = address.Parse(d.url); err != nil {
		return nil, err
	}
	b, err := adapter.Open(ctx, d.Endpoint, d)
	if err != nil {
		return nil, err
	}
	if err := d.Fits(d.nodes.publisher.MaxPayload(), "max_payload"); err != nil {
		b.Close()
		return nil, fmt.Errorf("%v: %w", d, err)
	}
	return b, nil
}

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
