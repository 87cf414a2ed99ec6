package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	natsjs "github.com/nats-io/nats.go/jetstream"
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
}

// manifestSpans keeps a manifest small. Past it, the oldest commands go unlisted.
const manifestSpans = 256

type manifest struct {
	Held spans `json:"held"`
}

func (s *Store) openNotes(ctx context.Context) (err error) {
	n := &s.notes
	n.js, n.name = s.js, s.name+"_notes"
	want := s.streamConfig(n.name, n.name+".>")
	want.MaxMsgsPerSubject = 1
	n.stream, err = s.openStream(ctx, want)
	if full(err) || hasCode(err, tooManyStreams, maxBytesRequired) {
		n.refusal = err
		return nil
	}
	return err
}

func (n *notes) manifestSubject() string { return n.name + ".manifest" }

// readManifest returns no positions if there is none, as beside a stream of the first release.
func (n *notes) readManifest(ctx context.Context) (spans, error) {
	if n.stream == nil {
		return nil, nil
	}
	message, err := ask(ctx, func(ctx context.Context) (*natsjs.RawStreamMsg, error) {
		return n.stream.GetLastMsgForSubject(ctx, n.manifestSubject())
	})
	if errors.Is(err, natsjs.ErrMsgNotFound) {
		n.revision = 0
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var m manifest
	if err := json.Unmarshal(message.Data, &m); err != nil {
		return nil, final{fmt.Errorf("message %d of stream %s is not a manifest: %w", message.Sequence, n.name, err)}
	}
	n.revision = message.Sequence
	return m.Held, nil
}

// writeManifest leaves the manifest listing nothing but held.
func (n *notes) writeManifest(ctx context.Context, held spans) error {
	if n.stream == nil {
		return nil
	}
	data, err := json.Marshal(manifest{held[max(0, len(held)-manifestSpans):]})
	if err != nil {
		return err
	}
	write := func() error {
		revision, err := n.publish(ctx, n.manifestSubject(), data, natsjs.WithExpectLastSequencePerSubject(n.revision))
		if err == nil {
			n.revision = revision
		}
		return err
	}
	if err := write(); !refused(err) {
		return err
	}
	// Either a write landed unanswered, or the account is full. Having no manifest
	// cures the first, and lets the removal go ahead that will cure the second.
	if err := n.purge(ctx, n.manifestSubject()); err != nil {
		return err
	}
	n.revision = 0
	if err := write(); !full(err) {
		return err
	}
	return nil
}

func (n *notes) publish(ctx context.Context, subject string, data []byte, options ...natsjs.PublishOpt) (position uint64, err error) {
	answer, err := ask(ctx, func(ctx context.Context) (*natsjs.PubAck, error) {
		return n.js.Publish(ctx, subject, data, append(options, natsjs.WithRetryAttempts(0))...)
	})
	if err != nil {
		return 0, err
	}
	return answer.Sequence, nil
}

func (n *notes) purge(ctx context.Context, subject string) error {
	return tell(ctx, func(ctx context.Context) error { return n.stream.Purge(ctx, natsjs.WithPurgeSubject(subject)) })
}
