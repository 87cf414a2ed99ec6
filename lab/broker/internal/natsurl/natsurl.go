// Package natsurl reads the options in a NATS address, which the client ignores.
package natsurl

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
)

// Options is a connection's option that applies the query of a URL: the TLS files,
// and creds or nkey, a file to log in with. Those on any URL of a list hold for all.
func Options(list string) nats.Option {
	return func(o *nats.Options) error {
		urls, err := address.Parse(list)
		if err != nil {
			return err
		}
		for _, u := range urls {
			if err := logIn(o, address.Take(u, "creds"), address.Take(u, "nkey")); err != nil {
				return err
			}
			if !strings.Contains(u.RawQuery, "tls_") {
				continue
			}
			if o.TLSConfig, err = address.TLS(u, true); err != nil {
				return err
			}
			o.Secure, o.TLSConfig.ServerName = true, "" // the client names each server in turn
		}
		return nil
	}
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
