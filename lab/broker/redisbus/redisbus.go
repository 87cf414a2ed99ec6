// Package redisbus runs the lab over Redis pub/sub.
//
// The client queues nothing, so a slow subscriber's events wait in the socket
// and then in the server, which cuts the connection at its
// client-output-buffer-limit and replays nothing. The disconnect and the
// resumed delivery are noted; the events between stay unaccounted.
package redisbus

import (
	"cmp"
	"context"
	"fmt"
	"net"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// window is how many publishes may wait for their replies.
const window = 256

// Opener joins the server at url, which is redis:// or rediss:// in any form
// that go-redis takes: [USER]:PASSWORD@, a database, ?skip_verify=true.
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		u, err := address.ParseOne(url)
		if err != nil {
			return nil, err
		}
		d := driver{name: "Redis at " + address.Redact(url)}
		if d.options, err = redis.ParseURL(u.String()); err != nil {
			return nil, fmt.Errorf("%v: %w", d, err)
		}
		return adapter.Open(ctx, d, setup.Run)
	}
}

type driver struct {
	name    string
	options *redis.Options
}

func (d driver) String() string  { return d.name }
func (driver) Separator() string { return ":" }

func (driver) Unapplied(o scenario.BusOptions) scenario.BusOptions {
	o.SocketBuffer = 0
	return o
}

func (d driver) client(line *adapter.Line) *redis.Client {
	o := *d.options
	o.Dialer = func(context.Context, string, string) (net.Conn, error) {
		conn, err := line.DialTLS(o.Addr, o.TLSConfig)
		if err != nil {
			return failedDial(err), nil
		}
		return conn, nil
	}
	o.Protocol = cmp.Or(o.Protocol, 2) // 3 adds only notifications that we have no use for
	o.MaxRetries = -1                  // a repeated publish may be delivered twice
	return redis.NewClient(&o)
}

// failedDial is a connection that fails at its first use. Given the error
// itself, the client would print it on standard error and go on dialling.
func failedDial(err error) net.Conn {
	conn, _ := net.Pipe()
	return failedConn{conn, err}
}

type failedConn struct {
	net.Conn
	err error
}

func (c failedConn) Read([]byte) (int, error)  { return 0, c.err }
func (c failedConn) Write([]byte) (int, error) { return 0, c.err }

func (d driver) Publisher(line *adapter.Line, note func(string)) (adapter.Publisher, error) {
	return adapter.Pipeline(line, note, window, func() (adapter.Sender, error) {
		s := sender{d.client(line), line}
		if err := s.client.Ping(line.Context()).Err(); err != nil {
			s.Close()
			return nil, err
		}
		return s, nil
	})
}

type sender struct {
	client *redis.Client
	line   *adapter.Line
}

func (s sender) Send(batch []adapter.Message) (unacknowledged []uint64, err error) {
	ctx, pipe := s.line.Context(), s.client.Pipeline()
	for _, m := range batch {
		pipe.Publish(ctx, m.Topic, m.Data)
	}
	replies, err := pipe.Exec(ctx)
	for i, reply := range replies {
		if reply.Err() != nil {
			unacknowledged = append(unacknowledged, batch[i].ID)
		}
	}
	return unacknowledged, err
}

func (s sender) Close() { s.client.Close() }
