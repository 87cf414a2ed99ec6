// Package natsconn connects to NATS, for the buses, the workers and the store.
package natsconn

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
)

const connectLimit, reconnectPause = 4 * time.Second, 100 * time.Millisecond

// Conn is a client whose Close waits for its callbacks.
type Conn struct {
	*nats.Conn
	Over context.Context // ends once it is closed, and says why
}

// Dial joins one of a list of servers, and by default reconnects for ever. The query of
// any URL, which the client would ignore, holds for all: the TLS files, and creds or nkey,
// a file to log in with. A bus gives its transport, and others nil.
func Dial(list string, transport nats.CustomDialer, more ...nats.Option) (Conn, error) {
	urls, err := address.Parse(list)
	if err != nil {
		return Conn{}, err
	}
	over, end := context.WithCancelCause(context.Background())
	options := []nats.Option{
		func(o *nats.Options) error { return applyQueries(o, urls) },
		nats.Name("pressurelab"),
		nats.Timeout(connectLimit / time.Duration(2*len(urls))), // once to dial each, and once to greet it
		nats.SkipHostLookup(),                                   // leaves it to the dial, which has a time limit
		nats.MaxReconnects(-1),
		nats.ReconnectWait(reconnectPause),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints
		nats.ClosedHandler(func(c *nats.Conn) { end(c.LastError()) }),
	}
	if transport != nil {
		// It bounds the dial itself. And a client that it keeps from reading the answers to its
		// pings would hang up, which would hide what the server does to it.
		options = append(options, nats.SetCustomDialer(transport), nats.Timeout(connectLimit/time.Duration(len(urls))), nats.PingInterval(24*time.Hour))
	}
	conn, err := nats.Connect(list, append(options, more...)...)
	if err != nil {
		end(err)
	}
	return Conn{conn, over}, err
}

// Close may not be called from a callback.
func (c Conn) Close() {
	c.Conn.Close()
	<-c.Over.Done()
}

// ErrForbidden is the same for every publish that the server's permissions refuse.
var ErrForbidden = errors.New("permissions violation for publish")

// ForbiddenSubject returns the subject of a publish, if err is the server's refusal of one.
func ForbiddenSubject(err error) string {
	_, subject, _ := strings.Cut(fmt.Sprint(err), `Permissions Violation for Publish to "`)
	subject, _, _ = strings.Cut(subject, `"`)
	return subject
}

func applyQueries(o *nats.Options, urls []*url.URL) (err error) {
	for _, u := range urls {
		if err := logIn(o, address.Take(u, "creds"), address.Take(u, "nkey")); err != nil {
			return err
		}
		if strings.Contains(u.RawQuery, "tls_") {
			if o.TLSConfig, err = address.TLS(u, true); err != nil {
				return err
			}
			o.Secure, o.TLSConfig.ServerName = true, "" // the client names each server in turn
		}
	}
	return nil
}

func logIn(o *nats.Options, creds, nkey string) error {
	if creds != "" {
		if err := nats.UserCredentials(creds)(o); err != nil {
			return fmt.Errorf("creds: %w", err)
		}
	}
	if nkey == "" {
		return nil
	}
	option, err := nats.NkeyOptionFromSeed(nkey)
	if err != nil {
		return fmt.Errorf("nkey: %w", err)
	}
	return option(o)
}
