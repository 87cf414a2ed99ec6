package crashtest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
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
	setsAsideLate     = "its store lets a key go on before a failure is written"
)

// The service says each of these on a line, followed by a command's ID.
const (
	offered     = "offered"
	accepted    = "accepted"
	rejected    = "rejected"
	redelivered = "redelivered" // after its effect was committed
	starting    = "starting"
	failed      = "failed" // a write to the store
	setAside    = "aside"  // as the last life finds it
	noRoom      = "full"   // the disk, for an effect
	room        = "room"   // has been made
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
	switch {
	case s.Flaw == acknowledgesEarly:
		store = hollowStore{store}
	case s.Flaw == setsAsideLate && !s.Drain:
		store = hastyStore{store}
	}

	workers, limit, hanging := 8, 300, make(chan struct{})
	if s.Hang {
		workers = 1
	}
	if s.Fault.Tear > 0 {
		limit = 100_000
	}
	// Effects wait for a fault to be ready: a torn write is to be the store's, and a full disk is to meet a backlog.
	ready := make(chan struct{})
	diskFull, sawDiskFull := context.WithCancel(ctx)
	defer sawDiskFull()
	config := mailbox.Config[string]{
		Classes: []mailbox.Class{{Kind: mailbox.Command, Use: mailbox.Durable, Keyed: true, Limit: limit}},
		Store:   watchedStore{store},
		Workers: workers,
		Handle: func(ctx context.Context, command mailbox.Message[string]) error {
			<-ready
			err := s.apply(ctx, db, command)
			if errors.Is(err, mailbox.ErrStoreFull) {
				say(noRoom, command.ID)
				sawDiskFull()
			}
			if s.Hang {
				close(hanging)
				<-ctx.Done()
			}
			return err
		},
	}
	if s.Life%2 == 0 { // in the other lives, what fails is set aside
		config.DeadLetter = func(ctx context.Context, command mailbox.Message[string], _ error) error {
			return keepDeadLetter(ctx, db, command.ID)
		}
	}
	box, err := mailbox.Open(ctx, config)
	if err != nil {
		return err
	}

	var callers sync.WaitGroup
	call := func() {
		for caller := range 16 {
			callers.Go(func() {
				for n := 0; ctx.Err() == nil; n++ {
					offer(ctx, box, serial{s.Life, caller, n})
				}
			})
		}
	}
	switch {
	case s.Drain:
		close(ready)
		return drain(ctx, box, store)
	case s.Hang:
		close(ready)
		offer(ctx, box, serial{s.Life, firstCaller, 0})
		<-hanging
		call()
	case s.Fault.Tear > 0:
		err = s.tearAWrite(call)
		close(ready)
	case s.Fault.Full:
		for call(); box.Snapshot().Rejected == 0 && ctx.Err() == nil; {
			time.Sleep(time.Millisecond)
		}
		err = fillDisk(func() {
			close(ready)
			<-diskFull.Done()
			time.Sleep(100 * time.Millisecond)
		})
	default:
		close(ready)
		call()
	}
	if err != nil {
		return err
	}
	callers.Wait()
	return errors.New("nobody killed the service")
}

func (s service) openStore(ctx context.Context, db *durable.DB) (mailbox.Quarantine, error) {
	switch s.Store {
	case onBolt:
		return db.Queue("commands").(mailbox.Quarantine), nil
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

// A serial is a command's ID. Each caller has a key, and puts one command at a time.
type serial struct{ life, caller, n int }

// firstCaller puts only the command that a service hangs on.
const firstCaller = 99

// String sorts as a caller's commands were put.
func (s serial) String() string { return fmt.Sprintf("%05d-%02d-%07d", s.life, s.caller, s.n) }

// doomed reports whether a command's handler fails, which it does only in the life that
// put it. So one that is replayed after its failure takes effect, and shows its place.
func doomed(id string) (life int, is bool) {
	var s serial
	_, err := fmt.Sscanf(id, "%d-%d-%d", &s.life, &s.caller, &s.n)
	return s.life, err == nil && s.n%7 == 3
}

func offer(ctx context.Context, box *mailbox.Mailbox[string], s serial) {
	id := s.String()
	say(offered, id)
	switch err := box.Put(ctx, mailbox.Message[string]{ID: id, Key: strconv.Itoa(s.caller), Value: id}); {
	case err == nil:
		say(accepted, id)
	case errors.Is(err, mailbox.ErrRejected):
		say(rejected, id)
		time.Sleep(10 * time.Millisecond)
	}
}

// The effects file has a tally under each ID, and these beside it.
const (
	newestOf   = "newest of " // a key: the last of its IDs that was applied
	overtaken  = "overtaken " // an ID: a later one of its key was applied first
	deadLetter = "dead letter "
)

// apply adds a stroke to the tally that the payload names. That is not
// idempotent, so a second application would show.
func (s service) apply(ctx context.Context, db *durable.DB, command mailbox.Message[string]) error {
	id := command.ID
	if life, is := doomed(id); is && life == s.Life {
		return errors.New("doomed")
	}
	if s.Flaw == forgetsIDs {
		id = fmt.Sprint(id, " in life ", s.Life)
	}
	applied, err := db.Once(ctx, id, func(state *durable.State) error {
		state.Set(command.Value, append(state.Get(command.Value), '|'))
		if string(state.Get(newestOf+command.Key)) > command.ID {
			state.Set(overtaken+command.ID, []byte("|"))
		} else {
			state.Set(newestOf+command.Key, []byte(command.ID))
		}
		return nil
	})
	if err == nil && !applied {
		say(redelivered, command.ID)
	}
	return err
}

func keepDeadLetter(ctx context.Context, db *durable.DB, id string) error {
	_, err := db.Once(ctx, deadLetter+id, func(state *durable.State) error {
		state.Set(deadLetter+id, []byte("|"))
		return nil
	})
	return err
}

func drain(ctx context.Context, box *mailbox.Mailbox[string], store mailbox.Quarantine) error {
	if _, err := box.Shutdown(ctx); err != nil {
		return err
	}
	aside, err := store.ListAside(ctx)
	if err != nil {
		return err
	}
	for _, record := range aside {
		say(setAside, record.ID)
	}
	left, err := store.Load(ctx)
	if len(left) > 0 {
		return fmt.Errorf("%d commands are still stored after a clean shutdown", len(left))
	}
	return err
}
