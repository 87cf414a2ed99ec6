package jetstream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

const (
	formatKey = "pressurelab.format" // in the stream's metadata
	format    = "1"
)

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9-]+`)

// streamName is valid as a stream, a subject and a folder. The start of the
// store's name is there for people, and the hash keeps names apart.
func streamName(name string) string {
	hash := sha256.Sum256([]byte(name))
	return fmt.Sprintf("pressurelab_%.40s_%x", unsafeInName.ReplaceAllString(name, "-"), hash[:12])
}

const unlimited = -1

func (s *Store) streamConfig(name, subject string) natsjs.StreamConfig {
	return natsjs.StreamConfig{
		Name:              name,
		Subjects:          []string{subject},
		Metadata:          map[string]string{formatKey: format},
		Storage:           natsjs.FileStorage,
		Retention:         natsjs.LimitsPolicy,
		Discard:           natsjs.DiscardNew, // the default evicts accepted commands, and acknowledges
		Replicas:          cmp.Or(s.config.Replicas, 1),
		MaxMsgs:           unlimited,
		MaxBytes:          unlimited,
		MaxMsgsPerSubject: unlimited,
	}
}

func (s *Store) openStreams(ctx context.Context) (err error) {
	want := s.streamConfig(s.name, s.name)
	want.MaxMsgs, want.MaxBytes = cmp.Or(s.config.MaxMessages, unlimited), cmp.Or(s.config.MaxBytes, unlimited)
	if s.stream, err = s.openStream(ctx, want); err != nil {
		return err
	}
	return s.openNotes(ctx)
}

func (s *Store) openStream(ctx context.Context, want natsjs.StreamConfig) (natsjs.Stream, error) {
	stream, err := s.js.Stream(ctx, want.Name)
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		stream, err = s.js.CreateStream(ctx, want)
	}
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, errors.New("the server does not run JetStream; start it with --jetstream")
	} else if err != nil {
		return nil, fmt.Errorf("stream %s: %w", want.Name, err)
	}

	have := stream.CachedInfo().Config
	if found := have.Metadata[formatKey]; found != format {
		return nil, fmt.Errorf("stream %s is of format %q and this version reads format %q: a newer version or another program made it", want.Name, found, format)
	}
	if promises(have) != promises(want) {
		return nil, fmt.Errorf("stream %s exists with %s, not %s", want.Name, promises(have), promises(want))
	}
	return stream, nil
}

// promises lists the settings that decide whether a message is kept.
func promises(c natsjs.StreamConfig) string {
	return fmt.Sprintf("(replicas %d, max messages %d, max bytes %d, max per subject %d, max age %v, %v, %v, %v)",
		c.Replicas, c.MaxMsgs, c.MaxBytes, c.MaxMsgsPerSubject, c.MaxAge, c.Storage, c.Retention, c.Discard)
}

// state asks the stream's leader what the stream holds.
func (s *Store) state(ctx context.Context) (natsjs.StreamState, error) {
	info, err := s.stream.Info(ctx)
	switch {
	case errors.Is(err, natsjs.ErrStreamNotFound):
		return natsjs.StreamState{}, final{fmt.Errorf("stream %s: %w", s.name, err)}
	case err != nil:
		return natsjs.StreamState{}, err
	case info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == ""):
		return natsjs.StreamState{}, errors.New("the stream has no leader") // and a follower may be behind
	}
	return info.State, nil
}

// Ping returns the reason why the stream cannot be reached, if there is one, within 3 s.
func (s *Store) Ping(ctx context.Context) error {
	// A handle of its own, since s.stream belongs to the call whose turn it is.
	_, err := s.js.Stream(eachRequest{ctx}, s.name)
	return s.named(plainly(err))
}

// DeleteIfEmpty deletes the store's streams from the server unless they hold a
// command, even one that is set aside, and reports whether they are gone. Call it
// when the mailbox has shut down, before [Store.Close].
func (s *Store) DeleteIfEmpty(ctx context.Context) (deleted bool, err error) {
	kept := final{errors.New("not empty")}
	gone := func(err error) error {
		if errors.Is(err, natsjs.ErrStreamNotFound) {
			return nil
		}
		return err
	}
	err = s.retryInTurn(ctx, func(ctx context.Context) error {
		if state, err := s.state(ctx); gone(err) != nil {
			return err
		} else if state.Msgs > 0 {
			return kept
		}
		if err := s.notes.eachAside(ctx, func(string, mailbox.Unreadable) error { return kept }); gone(err) != nil {
			return err
		}
		s.stale = true
		for _, name := range []string{s.notes.name, s.name} {
			if err := s.js.DeleteStream(ctx, name); gone(err) != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, kept) {
		return false, nil
	}
	return err == nil, err
}
