// Package jetstream keeps accepted commands in a NATS JetStream stream.
//
// A [Store] is a stream, for one mailbox at a time, with one message for each command.
// The stream never discards a message by itself: when full, it refuses. A second
// stream keeps what has been set aside, and a list of what the first should
// hold, by which the store notices that the server has lost something.
//
// A publish that goes unanswered may or may not be stored. The store then reads
// the stream to find out, and sends what is missing again under the same ID.
// Each publish names the position that it must take, so a slow original and its
// retry cannot both land. If no answer comes before the context ends, or within
// 30 seconds, the error wraps [mailbox.ErrUncertain]: a command is never
// reported as refused while it may be stored.
//
// Whether an acknowledged command would survive a power cut is a setting of the
// server, which a client cannot see. [Store.String] says what is known.
package jetstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// Config says where a store is and how much it may hold.
type Config struct {
	// URL is a server's address, or several with commas between. Its query may
	// name files to connect with: creds, nkey, tls_ca, tls_cert and tls_key.
	URL string

	// Name is any text. Opening the same name again finds the same commands.
	Name string

	// Replicas is how many servers of a cluster hold each command. Zero means one.
	Replicas int

	// MaxMessages and MaxBytes bound the stream. Zero means no bound.
	MaxMessages, MaxBytes int64

	// Synced declares that the server syncs each write before it acknowledges it
	// (sync_interval: always). It changes only what [Store.String] says.
	Synced bool

	// Salvage accepts a stream that has lost commands, and runs the rest. If it
	// still holds a corrupt message, Put is refused until the rest are removed.
	Salvage bool
}

// ErrDamaged is wrapped by the calls of a store whose stream has lost commands.
var ErrDamaged = errors.New("the stream is damaged")

const (
	openLimit  = 4 * time.Second
	answerWait = 3 * time.Second  // for one request
	patience   = 30 * time.Second // for a call that keeps failing: a few leader elections
	retryPause = 100 * time.Millisecond
)

// Store is a [mailbox.Store] on one stream. Concurrent calls take turns.
type Store struct {
	config Config
	conn   natsconn.Conn
	js     natsjs.JetStream
	stream natsjs.Stream
	name   string // of the stream, and of its one subject

	turn        chan struct{} // held by the call that may use what follows
	index       index
	notes       notes
	stale       bool // the stream may differ from the index
	suspectDisk bool // a write failed, and the server has not said since that its disk works
}

var (
	_ mailbox.Quarantine = (*Store)(nil)
	_ mailbox.Pinger     = (*Store)(nil)
)

// Open connects, and creates the stream if it is not there. It gives up within
// five seconds. A stream that exists with other limits is refused and left as it
// is, since lowering a limit makes the server discard messages.
func Open(ctx context.Context, config Config) (*Store, error) {
	_, err := address.Parse(config.URL)
	if err != nil {
		return nil, fmt.Errorf("JetStream at %w", err)
	}
	s := &Store{config: config, name: streamName(config.Name), turn: make(chan struct{}, 1), stale: true}
	s.index.doubts = make(map[string]uint64)
	if config.Replicas < 0 || config.MaxMessages < 0 || config.MaxBytes < 0 {
		return nil, s.named(errors.New("a negative Replicas, MaxMessages or MaxBytes makes no sense"))
	}
	if err := ctx.Err(); err != nil {
		return nil, s.named(err)
	}
	ctx, cancel := context.WithTimeout(ctx, openLimit)
	defer cancel()
	// With no buffer, a publish without a connection fails, and so leaves no doubt.
	s.conn, err = natsconn.Dial(config.URL, nil, nats.Name("pressurelab store"), nats.FlusherTimeout(answerWait), nats.ReconnectBufSize(-1))
	if err != nil {
		return nil, s.named(fmt.Errorf("cannot connect: %w", err))
	}
	s.js, _ = natsjs.New(s.conn.Conn, natsjs.WithPublishAsyncTimeout(answerWait), natsjs.WithDefaultTimeout(answerWait)) // both are positive
	if err := s.openStreams(ctx); err != nil {
		s.conn.Close()
		return nil, s.named(err)
	}
	return s, nil
}

// Close ends the connection. The stream and its commands stay on the server.
func (s *Store) Close() error {
	s.conn.Close()
	return nil
}

// String says where commands are kept and what an acknowledgement means there.
// It shows no credentials.
func (s *Store) String() string {
	holder := "the server has"
	if n := s.config.Replicas; n > 1 {
		holder = fmt.Sprintf("%d of %d servers have", n/2+1, n)
	}
	promise := "the command, perhaps not yet on disk: unless sync_interval is always, a power cut can lose it"
	if s.config.Synced {
		promise = "synced the command to disk"
	}
	if s.notes.refusal != nil {
		promise += fmt.Sprintf("; without a second stream (%s), a loss can go unnoticed", words(s.notes.refusal))
	}
	return fmt.Sprintf("JetStream at %s: an acknowledgement means that %s %s", address.Redact(s.config.URL), holder, promise)
}

func (s *Store) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("JetStream at %s: %w", address.Redact(s.config.URL), err)
}
