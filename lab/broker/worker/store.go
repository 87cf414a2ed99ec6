package worker

import (
	"errors"
	"fmt"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/internal/driver/launch"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

func (j *job) openStores(plan *schedule.Plan, o order) (*launch.Stores, error) {
	var settings launch.Settings
	switch o.Storage {
	case ownFile:
		settings.StoreDir = j.StoreDir
	case busJetStream:
		settings.Store = jetstream.Opener(jetstream.Config{URL: j.URL})
	case otherJetStream:
		if j.StoreURL == "" {
			return nil, errors.New("the run's JetStream is not on the server that this worker joined: start the worker with --store URL")
		}
		settings.Store = jetstream.Opener(jetstream.Config{URL: j.StoreURL, Synced: j.storeSynced})
	default:
		return nil, fmt.Errorf("there is no store of the kind %q", o.Storage)
	}
	return settings.OpenStores(j.ctx, plan, j.run, o.Members)
}
