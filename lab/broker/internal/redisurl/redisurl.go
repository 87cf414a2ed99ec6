// Package redisurl makes Redis clients from an address.
package redisurl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
)

// Parse reads a redis:// or rediss:// URL with go-redis's options and those of
// [address.TLS]. Its scheme may end in +streams. Its error is safe to show.
func Parse(url string) (*redis.Options, error) {
	u, err := address.ParseOne(url)
	if err != nil {
		return nil, err
	}
	u.Scheme = strings.TrimSuffix(u.Scheme, "+streams")
	config, err := address.TLS(u, u.Scheme == "rediss")
	if err != nil {
		return nil, err
	}
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address.Redact(u.String()), err)
	}
	if config != nil {
		o.TLSConfig.RootCAs, o.TLSConfig.Certificates = config.RootCAs, config.Certificates
	}
	return o, nil
}

// Client connects over transport, and repeats no command.
func Client(options *redis.Options, transport *adapter.Transport) *redis.Client {
	o := *options
	o.Dialer = func(context.Context, string, string) (net.Conn, error) {
		conn, err := transport.DialTLS(o.Addr, o.TLSConfig)
		if err != nil {
			return failedDial(err), nil
		}
		return conn, nil
	}
	o.Protocol = cmp.Or(o.Protocol, 2) // 3 adds only notifications that we have no use for
	o.MaxRetries = -1                  // a repeated publish may be delivered twice
	return redis.NewClient(&o)
}

// IsReply tells an error that the server answered with from a lost connection.
func IsReply(err error) bool {
	_, is := errors.AsType[redis.Error](err)
	return is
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
