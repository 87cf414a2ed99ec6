package crashtest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/broker/jetstream"
	"github.com/pressurelab/pressurelab/lab/broker/natsserver"
	"github.com/pressurelab/pressurelab/lab/durable"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// A service is one life of the process that gets killed.
type service struct {
	Dir   string
	Store string // onBolt, onJetStream, or the URLs of a cluster
	Flaw  string
	Fault fault
	Life  int

	// Hang stops the only worker between its first effect and its return, which
	// makes a redelivery certain.
	Hang bool

	// Drain takes no new commands: it finishes the stored ones and exits.
	Drain bool
}

const (
	onBolt      = "bbolt"
	onJetStream = "JetStream" // embedded, so that the server dies with the service

	acknowledgesEarly = "its store acknowledges what it has not written"
	forgetsIDs        = "its handler remembers IDs only until it dies"
)

// The service says each of these on a line, followed by a command's ID.
const (
	offered     = "offered"
	accepted    = "accepted"
	rejected    = "rejected"
	redelivered = "redelivered" // after its effect was committed
	starting    = "starting"
	failed      = "failed" // a write to the store
	torn        = "torn"
	spared      = "spared" // no write met the limit that would have torn it
)

// say is one unbuffered write, so a line that was said survives the kill.
func say(word, id string) { fmt.Println(word, id) }

func effectsPath(dir string) string { return filepath.Join(dir, "service.db") }

func (s service) run(ctx context.Context) error {
	say(starting, "-")
	db, err := durable.Open(effectsPath(s.Dir))
	if err != nil {
		return err
	}
	store, err := s.openStore(ctx, db)
	if err != nil {
		return err
	}
	if s.Flaw == acknowledgesEarly {
		store = hollowStore{store}
	}

	workers, limit, hanging := 8, 300, make(chan struct{})
	if s.Hang {
		workers = 1
	}
	tearing := make(chan struct{}) // effects wait, so that the write that is torn is the store's
	if s.Fault.Tear > 0 {
		limit = 100_000
	} else {
		close(tearing)
	}
	box, err := mailbox.Open(ctx, mailbox.Config[string]{
		Classes: []mailbox.Class{{Kind: mailbox.Command, Use: mailbox.Durable, Always: true, Limit: limit}},
		Store:   watchedStore{store},
		Workers: workers,
		Handle: func(ctx context.Context, command mailbox.Message[string]) error {
			<-tearing
			err := s.apply(ctx, db, command)
			for ; err != nil && ctx.Err() == nil; err = s.apply(ctx, db, command) {
				time.Sleep(10 * time.Millisecond) // a command that failed would be removed, and look lost
			}
			if s.Hang {
				close(hanging)
				<-ctx.Done()
			}
			return err
		},
	})
	if err != nil {
		return err
	}
	if s.Drain {
		return drain(ctx, box, store)
	}
	if s.Hang {
		offer(ctx, box, fmt.Sprint(s.Life, "-first"))
		<-hanging
	}
	var callers sync.WaitGroup
	call := func() {
		for caller := range 16 {
			callers.Go(func() {
				for n := 0; ctx.Err() == nil; n++ {
					offer(ctx, box, fmt.Sprintf("%d-%d-%d", s.Life, caller, n))
				}
			})
		}
	}
	if s.Fault.Tear == 0 {
		call()
	} else if err := s.tearAWrite(call); err != nil {
		return err
	} else {
		close(tearing)
	}
	callers.Wait()
	return errors.New("nobody killed the service")
}

func (s service) openStore(ctx context.Context, db *durable.DB) (mailbox.Store, error) {
	switch s.Store {
	case onBolt:
		return db.Queue("commands"), nil
	case onJetStream:
		server, err := natsserver.Start(natsserver.Options{StoreDir: s.Dir, SyncAlways: true})
		if err != nil {
			return nil, err
		}
		return jetstream.Open(ctx, jetstream.Config{URL: server.URL(), Name: "commands"})
	}
	for { // until the cluster has a leader
		store, err := jetstream.Open(ctx, jetstream.Config{URL: s.Store, Name: "commands", Replicas: 3})
		if err == nil || ctx.Err() != nil {
			return store, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func offer(ctx context.Context, box *mailbox.Mailbox[string], id string) {
	say(offered, id)
	switch err := box.Put(ctx, mailbox.Message[string]{ID: id, Value: id}); {
	case err == nil:
		say(accepted, id)
	case errors.Is(err, mailbox.ErrRejected):
		say(rejected, id)
		time.Sleep(10 * time.Millisecond)
	}
}

// apply adds a stroke to the tally that the payload names. That is not
// idempotent, so a second application would show.
func (s service) apply(ctx context.Context, db *durable.DB, command mailbox.Message[string]) error {
	id := command.ID
	if s.Flaw == forgetsIDs {
		id = fmt.Sprint(id, " in life ", s.Life)
	}
	applied, err := db.Once(ctx, id, func(state *durable.State) error {
		state.Set(command.Value, append(state.Get(command.Value), '|'))
		return nil
	})
	if err == nil && !applied {
		say(redelivered, command.ID)
	}
	return err
}

func drain(ctx context.Context, box *mailbox.Mailbox[string], store mailbox.Store) error {
	if _, err := box.Shutdown(ctx); err != nil {
		return err
	}
	left, err := store.Load(ctx)
	if len(left) > 0 {
		return fmt.Errorf("%d commands are still stored after a clean shutdown", len(left))
	}
	return err
}

type hollowStore struct{ mailbox.Store }

func (hollowStore) Put(_ context.Context, records []mailbox.Record) (int, error) {
	return len(records), nil
}
