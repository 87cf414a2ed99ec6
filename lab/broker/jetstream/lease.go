package jetstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pressurelab/pressurelab/lab/internal/storectx"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// releaseWait is long enough for the server to notice that a process was killed.
const releaseWait = 500 * time.Millisecond

// A lease makes a stream one mailbox's. The manifest names an inbox at which that mailbox
// answers. So a mailbox that has died is known at once, with no time to wait out and
// no write to renew the lease.
//
// One that is silent is replaced too. If it was only frozen or cut off, it finds out at
// its next write, since each of those replaces the manifest that it last saw.
type lease struct {
	claim       *storectx.Claim
	inbox       *nats.Subscription // valid until the mailbox shuts down
	predecessor string             // whom the manifest may name until ours is written
	lost        bool
}

func (l *lease) held() bool { return l != nil && l.inbox.IsValid() }

// check notes whom the manifest names, and fails once that has been a successor.
func (l *lease) check(owner string) error {
	if !l.held() {
		return nil
	}
	if l.lost = l.lost || owner != "" && owner != l.inbox.Subject && owner != l.predecessor; l.lost {
		return final{fmt.Errorf("%w: it took over while this one did not answer", mailbox.ErrInUse)}
	}
	return nil
}

// grant gives the stream to a mailbox. It may be called again after an error.
func (s *Store) grant(ctx context.Context, claim *storectx.Claim) error {
	n := &s.notes
	inUse := final{fmt.Errorf("stream %s: %w", s.name, mailbox.ErrInUse)}
	if !n.lease.held() {
		inbox, err := s.conn.Subscribe(s.conn.NewInbox(), func(m *nats.Msg) { _ = m.Respond(nil) })
		if err != nil {
			return err
		}
		n.lease = &lease{claim: claim, inbox: inbox}
		claim.Grant("jetstream/"+s.config.Name, func() { _ = inbox.Unsubscribe() }) // it fails only if the connection is closed
	} else if n.lease.claim != claim {
		return inUse
	}

	m, err := n.fetchManifest(ctx)
	if err != nil || n.stream == nil || m.Owner == n.lease.inbox.Subject {
		return err
	}
	if alive, err := s.answers(ctx, m.Owner); err != nil {
		return err
	} else if alive {
		return inUse
	}
	n.lease.predecessor = m.Owner
	if err := n.publishManifest(ctx, m); overtaken(err) {
		return err
	}
	return nil // a server that has no room must still give out its commands
}

// answers reports whether a mailbox is there, and still is a moment later.
func (s *Store) answers(ctx context.Context, inbox string) (bool, error) {
	for until := time.Now().Add(releaseWait); inbox != ""; {
		asking, cancel := context.WithTimeout(ctx, answerWait)
		_, err := s.conn.RequestWithContext(asking, inbox, nil)
		cancel()
		switch {
		case errors.Is(err, nats.ErrNoResponders), errors.Is(err, context.DeadlineExceeded):
			return false, ctx.Err()
		case err != nil || time.Now().After(until):
			return err == nil, err
		}
		time.Sleep(retryPause)
	}
	return false, nil
}
