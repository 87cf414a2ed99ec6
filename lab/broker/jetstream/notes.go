package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/broker/internal/natsconn"
)

// notes is a second stream, which keeps the last message of each subject: the
// manifest, and what has been set aside.
//
// A server that finds a file cut short or altered drops what it cannot read, and
// to a client that looks just like a removal. The manifest tells them apart: it
// lists positions that must hold a command. It is written after a command is
// stored and before one is removed, so a crash leaves it too short, never too long.
type notes struct {
	js       natsjs.JetStream
	name     string
	stream   natsjs.Stream // nil if the account has no room for it
	refusal  error         // and why
	revision uint64        // the manifest's position, so that a slow write cannot undo a later one
	owner    string        // whom it named when it was last read
	lease    *lease        // if a mailbox has had this store
}

// manifestSpans keeps a manifest small. Past it, the oldest commands go unlisted.
const manifestSpans = 256

type manifest struct {
	Held spans `json:"held"`

	// Removing is the positions that a removal is about to delete one by one. After a
	// crash it is finished, or an older command could be replayed without a newer one.
	Removing spans `json:"removing,omitempty"`

	Owner string `json:"owner,omitempty"` // see lease
}

func (s *Store) openNotes(ctx context.Context) (err error) {
	n := &s.notes
	n.js, n.name = s.js, s.name+"_notes"
	want := s.streamConfig(n.name, n.name+".>")
	want.MaxMsgsPerSubject = 1
	n.stream, err = s.openStream(ctx, want)
	if full(err) || natsconn.HasCode(err, natsconn.TooManyStreams, natsconn.MaxBytesRequired) {
		n.refusal = err
		return nil
	}
	return err
}

func (n *notes) manifestSubject() string { return n.name + ".manifest" }

// readManifest is fetchManifest for a store that may have lost its lease.
func (n *notes) readManifest(ctx context.Context) (manifest, error) {
	m, err := n.fetchManifest(ctx)
	if err == nil {
		err = n.lease.check(m.Owner)
	}
	return m, err
}

// fetchManifest returns an empty one if there is none, as beside a stream of the first release.
func (n *notes) fetchManifest(ctx context.Context) (m manifest, _ error) {
	if n.stream == nil {
		return m, nil
	}
	message, err := n.stream.GetLastMsgForSubject(ctx, n.manifestSubject())
	if errors.Is(err, natsjs.ErrMsgNotFound) {
		n.revision = 0
		return m, nil
	} else if err != nil {
		return m, err
	}
	if err := json.Unmarshal(message.Data, &m); err != nil {
		return m, final{fmt.Errorf("message %d of stream %s is not a manifest: %w", message.Sequence, n.name, err)}
	}
	n.revision, n.owner = message.Sequence, m.Owner
	return m, nil
}

// writeManifest leaves the manifest listing nothing but m. It reports whether it lists that.
func (n *notes) writeManifest(ctx context.Context, m manifest) (written bool, _ error) {
	if n.stream == nil {
		return false, nil
	}
	m.Held = m.Held[max(0, len(m.Held)-manifestSpans):]
	err := n.publishManifest(ctx, m)
	if overtaken(err) { // by a write that landed unanswered, or by another client's
		if _, err = n.readManifest(ctx); err == nil {
			err = n.publishManifest(ctx, m)
		}
	}
	if !refused(err) || overtaken(err) {
		return err == nil, err
	}
	// The account is full. Having no manifest lets the removal go ahead that will cure that.
	if err := n.stream.Purge(ctx, natsjs.WithPurgeSubject(n.manifestSubject())); err != nil {
		return false, err
	}
	n.revision = 0
	if err = n.publishManifest(ctx, m); full(err) {
		return false, nil
	}
	return err == nil, err
}

// publishManifest replaces the manifest that was last seen.
func (n *notes) publishManifest(ctx context.Context, m manifest) error {
	if m.Owner = n.owner; n.lease.held() {
		m.Owner = n.lease.inbox.Subject
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	stored, err := n.js.Publish(ctx, n.manifestSubject(), data, natsjs.WithExpectLastSequencePerSubject(n.revision), noRetry)
	if err == nil {
		n.revision = stored.Sequence
	}
	return err
}
