package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/broker/worker"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// A store is where commands are kept. The zero value is a temporary folder.
type store struct {
	dir       string
	jetStream string // a URL, or worker.Embedded
}

var isNATS = regexp.MustCompile(`^(?i:nats|tls)://`).MatchString

func parseStore(flag string) (store, error) {
	switch address := strings.TrimSpace(flag); {
	case strings.EqualFold(address, worker.Embedded):
		return store{jetStream: worker.Embedded}, nil
	case isNATS(address):
		return store{jetStream: address}, nil
	case strings.Contains(address, "://") || credentials.MatchString(address):
		return store{}, errors.New("--store takes a folder, nats for an embedded JetStream server, or a URL that starts with nats:// or tls://")
	}
	return store{dir: flag}, nil
}

// open makes the store ready for one run.
func (s store) open() (option lab.Option, cleanUp func(), err error) {
	switch s.jetStream {
	case "":
		return lab.WithStoreDir(s.dir), func() {}, nil
	case worker.Embedded:
		return embeddedJetStream()
	}
	open := jetstream.Opener(jetstream.Config{URL: s.jetStream})
	// A run with no durable class would never find out that the server is not there.
	probe, err := open(context.Background(), rand.Text())
	if closer, ok := probe.(io.Closer); ok && err == nil {
		err = closer.Close()
	}
	if err != nil {
		return nil, nil, fmt.Errorf("--store: %w", err)
	}
	return lab.WithStore(open), func() {}, nil
}

// embeddedJetStream syncs every write. Its streams go when its folder does.
func embeddedJetStream() (lab.Option, func(), error) {
	server, err := natsserver.StartTemporary(natsserver.Options{SyncAlways: true})
	if err != nil {
		return nil, nil, err
	}
	open := func(ctx context.Context, name string) (mailbox.Store, error) {
		return jetstream.Open(ctx, jetstream.Config{URL: server.URL(), Name: name, Synced: true})
	}
	return lab.WithStore(open), server.Close, nil
}
