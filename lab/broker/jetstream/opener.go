package jetstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// tidyLimit is how long a run that has ended waits for a server that may be gone.
const tidyLimit = 5 * time.Second

// Opener returns a function for lab.WithStore, which gives each subscriber of a run
// a stream of its own under the run's name for it, in place of config.Name.
//
// Closing such a store deletes its stream. One that still holds commands is kept,
// and Close names it in an error, which becomes a note in the run's report.
func Opener(config Config) func(ctx context.Context, name string) (mailbox.Store, error) {
	return func(ctx context.Context, name string) (mailbox.Store, error) {
		named := config
		named.Name = name
		store, err := Open(ctx, named)
		if err != nil {
			return nil, err
		}
		return runStore{store}, nil
	}
}

type runStore struct{ *Store }

func (s runStore) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), tidyLimit)
	defer cancel()
	deleted, err := s.DeleteIfEmpty(ctx)
	switch {
	case err != nil:
		err = fmt.Errorf("stream %s may be left on the server: %w", s.name, err)
	case !deleted:
		err = s.named(fmt.Errorf("stream %s still holds commands, so it is kept", s.name))
	}
	return errors.Join(err, s.Store.Close())
}
