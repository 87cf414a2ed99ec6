package natsbus

import (
	"context"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/bus"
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
		b, err := open(ctx, &driver{url: server.URL(), limits: setup.Options}, "embedded NATS", setup)
		if err != nil {
			server.Close()
			return nil, err
		}
		return embeddedBus{b.(*adapter.Bus), server}, nil
	}
}

type embeddedBus struct {
	*adapter.Bus
	server *natsserver.Server
}

func (b embeddedBus) URL() string { return b.server.URL() }

func (b embeddedBus) Close() error {
	defer b.server.Close()
	return b.Bus.Close()
}
