// Package redisbus runs the lab over Redis pub/sub.
//
// The client queues nothing, so a slow subscriber's events wait in the socket
// and then in the server, which cuts the connection at its
// client-output-buffer-limit and replays nothing. The outage is reported, and
// the events that it cost stay unaccounted.
package redisbus

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/redisurl"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Opener joins the server at url, which is redis:// or rediss:// in any form
// that go-redis takes: [USER]:PASSWORD@, a database, ?skip_verify=true. Its query
// may also name the files tls_ca, tls_cert and tls_key.
func Opener(url string) bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		options, err := redisurl.Parse(url)
		if err != nil {
			return nil, err
		}
		at := adapter.Endpoint{Name: "Redis at " + address.Redact(url), Separator: ":", Setup: setup}
		return adapter.OpenTried(ctx, at, driver{options}, "proto-max-bulk-len, client-query-buffer-limit or client-output-buffer-limit")
	}
}

type driver struct{ options *redis.Options }

func (driver) Unapplied(o scenario.BusOptions) scenario.BusOptions { return o }
