package durable

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/store/storecodec"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

var _ mailbox.Quarantine = queue{}

func (q queue) SetAside(ctx context.Context, id string, cause error) error {
	return update(ctx, q.db, func(t *transaction) error {
		position, held := t.index.queues[q.name][id]
		if !held {
			return nil
		}
		value, err := t.table(commandsBucket).get(commandKey(q.name, position))
		if err != nil {
			return err
		}
		record, err := storecodec.Decode(value)
		if err != nil {
			return err
		}
		if err := t.addAside(q.name, mailbox.Unreadable{Record: record, Cause: fmt.Sprint(cause)}); err != nil {
			return err
		}
		return q.remove(t, id)
	})
}

func (q queue) ListAside(ctx context.Context) ([]mailbox.Unreadable, error) {
	return read(ctx, q.db, func(t *transaction) (list []mailbox.Unreadable, err error) {
		err = t.table(asideBucket).scan(queuePrefix(q.name), func(_, value []byte) error {
			u, err := storecodec.DecodeAside(value)
			list = append(list, u)
			return err
		})
		return list, err
	})
}

func (q queue) Discard(ctx context.Context, ids []string) error {
	unwanted := make(map[string]bool, len(ids))
	for _, id := range ids {
		unwanted[id] = true
	}
	return update(ctx, q.db, func(t *transaction) error {
		return t.table(asideBucket).removeIf(queuePrefix(q.name), func(value []byte) (bool, error) {
			u, err := storecodec.DecodeAside(value)
			return unwanted[u.ID], err
		})
	})
}

// addAside puts u after all that the queue has set aside.
func (t *transaction) addAside(queue string, u mailbox.Unreadable) error {
	t.index.last++
	return t.table(asideBucket).add(commandKey(queue, t.index.last), storecodec.AppendAside(nil, u))
}

// A stray is an entry among the commands that cannot be read as one.
type stray struct {
	key, value []byte
	cause      string
}

func (t *transaction) setStraysAside(strays []stray) error {
	for _, s := range strays {
		queue, _, _ := splitKey(s.key)
		id := fmt.Sprintf("unreadable-%.8x", sha256.Sum256(slices.Concat(s.key, s.value)))
		if err := t.addAside(queue, mailbox.Unreadable{Record: mailbox.Record{ID: id, Data: s.value}, Cause: s.cause}); err != nil {
			return err
		}
		if err := t.table(commandsBucket).bucket.Delete(s.key); err != nil {
			return err
		}
	}
	return nil
}
