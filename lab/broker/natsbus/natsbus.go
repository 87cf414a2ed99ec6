// Package natsbus runs the lab over core NATS.
//
// A slow subscriber loses events in one of two places. While its connection is
// read, they wait in the client, which drops the newest beyond pending_messages
// or pending_bytes and counts them: those are declared. While it is not, they
// wait in the server, which cuts the connection and counts nothing: the
// disconnect is noted, and the events stay unaccounted.
package natsbus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Opener joins the server at url, or a cluster at several with commas between.
// A URL is nats:// or tls://, and may carry USER:PASSWORD@ or TOKEN@.
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		servers, err := address.Parse(url)
		if err != nil {
			return nil, err
		}
		return adapter.Open(ctx, driver{url: url, servers: len(servers)}, setup.Run)
	}
}

type driver struct {
	url     string
	servers int
}

func (d driver) String() string  { return "NATS at " + address.Redact(d.url) }
func (driver) Separator() string { return "." }

func (driver) Unapplied(o scenario.BusOptions) scenario.BusOptions {
	o.PendingMessages, o.PendingBytes, o.SocketBuffer = 0, 0, 0
	return o
}

// conn is a client whose close waits for its callbacks.
type conn struct {
	*nats.Conn
	closed chan struct{}
}

func (d driver) connect(line *adapter.Line, note func(string), more ...nats.Option) (conn, error) {
	c := conn{closed: make(chan struct{})}
	options := append(more,
		nats.Name("pressurelab"),
		nats.SetCustomDialer(line),
		nats.SkipHostLookup(), // the line resolves names, within its own limit
		nats.Timeout(adapter.ConnectLimit/time.Duration(d.servers)),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(adapter.RetryPause),
		nats.ReconnectJitter(0, 0),
		// A client that cannot read the answers to its pings hangs up by itself,
		// which would hide what the server does to it.
		nats.PingInterval(24*time.Hour),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				note(adapter.Disconnect(err))
			}
		}),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
	)
	var err error
	c.Conn, err = nats.Connect(d.url, options...)
	return c, err
}

// roundTrip returns once the server has read all that was sent, and the client
// all that the server had for it.
func (c conn) roundTrip() error {
	if !c.IsConnected() {
		return nats.ErrDisconnected
	}
	return c.FlushTimeout(adapter.CloseLimit)
}

func (c conn) close() {
	c.Conn.Close()
	<-c.closed
}

type publisher struct {
	conn conn
	line *adapter.Line
	note func(string)
}

func (d driver) Publisher(line *adapter.Line, note func(string)) (adapter.Publisher, error) {
	c, err := d.connect(line, note,
		nats.ReconnectHandler(func(*nats.Conn) { note("reconnected") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { note(err.Error()) }),
	)
	return publisher{c, line, note}, err
}

func (p publisher) Publish(ctx context.Context, m adapter.Message) error {
	// With its buffer full the client writes to the socket, and takes no context.
	keep := context.AfterFunc(ctx, p.line.Cut)
	err := p.conn.Publish(m.Topic, m.Data)
	if !keep() && err != nil {
		return ctx.Err()
	}
	return err
}

func (p publisher) Close() {
	if p.conn.roundTrip() != nil && p.conn.Stats().OutMsgs > 0 {
		p.note("the broker never acknowledged the last events")
	}
	p.conn.close()
}
