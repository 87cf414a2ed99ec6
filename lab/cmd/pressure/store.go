package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// A store makes ready the place where one run keeps its commands.
type store func() (option lab.Option, cleanUp func(), err error)

func parseStore(flag string) (store, error) {
	option := lab.WithStoreDir(flag)
	switch scheme, _, isURL := strings.Cut(strings.ToLower(strings.TrimSpace(flag)), "://"); {
	case scheme == "nats" && !isURL:
		return embeddedJetStream, nil
	case isURL && (scheme == "nats" || scheme == "tls"):
		option = lab.WithStore(jetstream.Opener(jetstream.Config{URL: flag}))
	case isURL || credentials.MatchString(flag):
		return nil, errors.New("--store takes a folder, nats for an embedded JetStream server, or a URL that starts with nats:// or tls://")
	}
	return func() (lab.Option, func(), error) { return option, func() {}, nil }, nil
}

// embeddedJetStream syncs every write. Its streams go when its folder does.
func embeddedJetStream() (lab.Option, func(), error) {
	dir, err := os.MkdirTemp("", "pressurelab-")
	if err != nil {
		return nil, nil, err
	}
	server, err := natsserver.Start(natsserver.Options{StoreDir: dir, SyncAlways: true})
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	open := func(ctx context.Context, name string) (mailbox.Store, error) {
		return jetstream.Open(ctx, jetstream.Config{URL: server.URL(), Name: name, Synced: true})
	}
	return lab.WithStore(open), func() {
		server.Close()
		os.RemoveAll(dir)
	}, nil
}
