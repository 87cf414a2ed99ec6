package jetstream

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/pressurelab/pressurelab/lab/internal/store/storecodec"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// What is set aside takes two notes, NAME.aside.HASH.cause and .data, since the
// data alone may be as large as the server allows. The data is written last and
// is what counts. Setting the same thing aside again writes over both.
const (
	causeSuffix = ".cause"
	dataSuffix  = ".data"

	maxCause = 4 << 10
)

// SetAside moves a command to the store's second stream, where it is kept with its cause.
func (s *Store) SetAside(ctx context.Context, id string, cause error) error {
	return s.inTurn(ctx, func(ctx context.Context) error {
		return s.change(ctx, func() error { return s.setAside(ctx, id, fmt.Sprint(cause)) })
	})
}

func (s *Store) setAside(ctx context.Context, id, cause string) error {
	if !s.index.holds(id) {
		return nil
	}
	message, err := s.stream.GetMsg(ctx, s.index.positions[id][0])
	if err != nil {
		return err
	}
	if err := s.notes.addAside(ctx, message.Sequence, message.Data, cause); err != nil {
		return err
	}
	return s.remove(ctx, []string{id})
}

// ListAside returns what has been set aside, oldest first. A loss that
// [Config.Salvage] accepted is there too, with a cause and no data.
func (s *Store) ListAside(ctx context.Context) (list []mailbox.Unreadable, err error) {
	err = s.retryInTurn(ctx, func(ctx context.Context) error {
		list = nil
		return s.notes.eachAside(ctx, func(_ string, u mailbox.Unreadable) error {
			list = append(list, u)
			return nil
		})
	})
	return list, err
}

// Discard deletes what has been set aside under these IDs.
func (s *Store) Discard(ctx context.Context, ids []string) error {
	ids = slices.Sorted(slices.Values(ids))
	return s.retryInTurn(ctx, func(ctx context.Context) error {
		return s.notes.eachAside(ctx, func(subject string, u mailbox.Unreadable) error {
			if _, unwanted := slices.BinarySearch(ids, u.ID); !unwanted {
				return nil
			}
			return s.notes.stream.Purge(ctx, natsjs.WithPurgeSubject(subject+".*"))
		})
	})
}

func (n *notes) asidePrefix() string { return n.name + ".aside." }

func (n *notes) addAside(ctx context.Context, position uint64, data []byte, cause string) error {
	err := n.refusal
	subject := fmt.Sprintf("%s%.8x", n.asidePrefix(), sha256.Sum256(fmt.Appendf(nil, "%d %s", position, data)))
	if err == nil {
		_, err = n.js.Publish(ctx, subject+causeSuffix, []byte(cause[:min(len(cause), maxCause)]), noRetry)
	}
	if err == nil {
		_, err = n.js.Publish(ctx, subject+dataSuffix, data, noRetry)
	}
	if n.refusal != nil || full(err) {
		return final{fmt.Errorf("message %d cannot be set aside (%s): %w", position, cause, err)}
	}
	return err
}

func (n *notes) eachAside(ctx context.Context, visit func(subject string, u mailbox.Unreadable) error) error {
	if n.stream == nil {
		return nil
	}
	return walk(ctx, n.stream, n.asidePrefix()+"*"+dataSuffix, 1, func(data *natsjs.RawStreamMsg) error {
		subject := strings.TrimSuffix(data.Subject, dataSuffix)
		record, err := storecodec.Decode(data.Data)
		if err != nil {
			record = mailbox.Record{ID: "unreadable-" + strings.TrimPrefix(subject, n.asidePrefix()), Data: data.Data}
		}
		cause, err := n.stream.GetLastMsgForSubject(ctx, subject+causeSuffix)
		if errors.Is(err, natsjs.ErrMsgNotFound) {
			cause = new(natsjs.RawStreamMsg)
		} else if err != nil {
			return err
		}
		return visit(subject, mailbox.Unreadable{Record: record, Cause: string(cause.Data)})
	})
}
