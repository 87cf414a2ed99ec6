package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/internal/launch"
	"github.com/pressurelab/pressurelab/lab/internal/schedule"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

func (j *job) openStores(plan *schedule.Plan, o order) (*launch.Stores, error) {
	var settings launch.Settings
	switch o.Storage {
	case ownFile:
		settings.StoreDir = j.StoreDir
	case busJetStream:
		settings.Store = streams(jetstream.Config{URL: j.URL})
	case otherJetStream:
		if j.StoreURL == "" {
			return nil, errors.New("the run's JetStream is not on the server that this worker joined: start the worker with --store URL")
		}
		settings.Store = streams(jetstream.Config{URL: j.StoreURL, Synced: j.storeSynced})
	default:
		return nil, fmt.Errorf("there is no store of the kind %q", o.Storage)
	}
	return settings.OpenStores(j.ctx, plan, j.run, o.Members)
}

func streams(server jetstream.Config) launch.StoreOpener {
	return func(ctx context.Context, name string) (mailbox.Store, error) {
		server.Name = name
		store, err := jetstream.Open(ctx, server)
		return stream{store}, err
	}
}

// stream is a store that leaves nothing on the server but commands.
type stream struct{ *jetstream.Store }

func (s stream) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	_, err := s.DeleteIfEmpty(ctx)
	return errors.Join(err, s.Store.Close())
}
