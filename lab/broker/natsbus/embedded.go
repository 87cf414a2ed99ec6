package natsbus

import (
	"context"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Embedded starts a server on loopback for each run, with the scenario's
// server_pending_bytes and write_deadline, and stops it when the bus closes.
// The bus has a method URL() string, which tells other processes where to join.
func Embedded() bus.Opener {
	return func(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
		server, err := natsserver.Start(natsserver.Options{
			PendingBytes:  int64(setup.Options.ServerPendingBytes),
			WriteDeadline: setup.Options.WriteDeadline,
		})
		if err != nil {
			return nil, err
		}
		d, _ := newDriver(server.URL(), setup.Run) // the server's own URL is sound
		b, err := d.open(ctx, embeddedDriver{d, setup.Options}, setup)
		if err != nil {
			server.Close()
			return nil, err
		}
		return embeddedBus{b, server}, nil
	}
}

type embeddedBus struct {
	adapter.Bus
	server *natsserver.Server
}

func (b embeddedBus) URL() string { return b.server.URL() }

func (b embeddedBus) Close() error {
	defer b.server.Close()
	return b.Bus.Close()
}

type embeddedDriver struct {
	*driver
	server scenario.BusOptions
}

func (embeddedDriver) String() string { return "embedded NATS" }

// Unapplied includes a server limit that one subscriber sets for itself: the
// server has the same for every connection.
func (d embeddedDriver) Unapplied(o scenario.BusOptions) scenario.BusOptions {
	if o.ServerPendingBytes == d.server.ServerPendingBytes {
		o.ServerPendingBytes = 0
	}
	if o.WriteDeadline == d.server.WriteDeadline {
		o.WriteDeadline = 0
	}
	return d.driver.Unapplied(o)
}
