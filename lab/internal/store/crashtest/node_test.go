package crashtest

import (
	"context"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// A node is one server of a JetStream cluster on loopback.
type node struct {
	Name, Dir             string
	ClientPort, RoutePort int
	Routes                []string
}

func (n node) run(ctx context.Context) error {
	nats, err := server.NewServer(&server.Options{
		ServerName: n.Name,
		Host:       "127.0.0.1",
		Port:       n.ClientPort,
		Cluster:    server.ClusterOpts{Name: "crashtest", Host: "127.0.0.1", Port: n.RoutePort},
		Routes:     server.RoutesFromStr(strings.Join(n.Routes, ",")),
		JetStream:  true,
		StoreDir:   n.Dir,
		SyncAlways: true,
	})
	if err != nil {
		return err
	}
	nats.Start()
	<-ctx.Done()
	return ctx.Err()
}
