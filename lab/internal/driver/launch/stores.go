package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// storeFile is the name of the store in its folder.
const storeFile = "commands.db"

// StoreOpener opens the store of one subscriber, under a name that no other
// subscriber or run has.
type StoreOpener func(ctx context.Context, name string) (mailbox.Store, error)

// Stores are the stores of the subscribers that one process hosts.
type Stores struct {
	BySubscriber map[int]mailbox.Store
	Description  string
	Notes        []string
	closers      []func() error
}

// OpenStores opens a store for each of the subscribers that has a durable class.
func (s Settings) OpenStores(ctx context.Context, plan *schedule.Plan, run string, subscribers []int) (*Stores, error) {
	stores := &Stores{BySubscriber: map[int]mailbox.Store{}, Description: "none"}
	subscribers = slices.DeleteFunc(slices.Clone(subscribers), func(m int) bool { return !needsStore(plan.Subscribers[m]) })
	open := s.Store
	switch {
	case open != nil:
	case s.StoreDir != "" || len(subscribers) > 0 && !s.Virtual:
		var err error
		if open, err = stores.openFile(s.StoreDir); err != nil {
			return nil, errors.Join(err, stores.Close())
		}
	case len(subscribers) > 0:
		stores.Description = "in memory"
		return stores, nil
	}
	for _, subscriber := range subscribers {
		name := run + "/" + plan.Subscribers[subscriber].Name
		store, err := live.Guard(live.OpenLimit, func() (mailbox.Store, error) { return open(ctx, name) })
		if err != nil {
			return nil, errors.Join(fmt.Errorf("opening the store of %q: %w", plan.Subscribers[subscriber].Name, err), stores.Close())
		}
		stores.BySubscriber[subscriber] = store
		if s.Store != nil {
			stores.Description = describe(store)
		}
		if closer, ok := store.(io.Closer); ok {
			stores.closers = append(stores.closers, closer.Close)
		}
	}
	return stores, nil
}

func needsStore(subscriber scenario.Copy) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(subscriber.Policy)), func(p scenario.Policy) bool { return p.Use == scenario.Durable })
}

// openFile opens the embedded store in a folder, or in a temporary one.
func (s *Stores) openFile(dir string) (StoreOpener, error) {
	s.Description = "bbolt in " + dir + ", synced before acceptance"
	if dir == "" {
		var err error
		if dir, err = os.MkdirTemp("", "pressurelab-"); err != nil {
			return nil, err
		}
		s.Description = "bbolt in a temporary folder, synced before acceptance"
		s.closers = append(s.closers, func() error { return os.RemoveAll(dir) })
	}
	db, err := durable.Open(filepath.Join(dir, storeFile))
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, db.Close)
	backlog, err := db.Backlog()
	for _, queue := range slices.Sorted(maps.Keys(backlog)) {
		s.Notes = append(s.Notes, fmt.Sprintf("an earlier run left %d commands in the store's queue %q; they are kept, and are no part of this run", backlog[queue], queue))
	}
	return func(_ context.Context, name string) (mailbox.Store, error) { return db.Queue(name), nil }, err
}

// Close closes what was opened, the last first.
func (s *Stores) Close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, live.GuardCall(live.CloseLimit, closer))
	}
	return err
}

// describe names a user's bus or store for the report.
func describe[T any](part T) string {
	if stringer, ok := any(part).(fmt.Stringer); ok {
		return stringer.String()
	}
	return fmt.Sprintf("%T", part)
}
