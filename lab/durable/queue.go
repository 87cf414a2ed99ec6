package durable

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/pressurelab/pressurelab/lab/internal/store/storecodec"
	"github.com/pressurelab/pressurelab/lab/internal/storectx"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// maxName is the longest queue name, effect ID or key, in bytes.
const maxName = 16 << 10

const maxCommand = bbolt.MaxValueSize - crc32.Size

func checkName(what, name string) error {
	if len(name) > maxName {
		return fmt.Errorf("the %s has %d bytes, and the limit is %d", what, len(name), maxName)
	}
	return nil
}

// Queue returns the queue of that name, for one mailbox at a time. The name is any text
// of up to 16 KiB. A queue takes room in the file only while it holds commands.
// It is a [mailbox.Quarantine] and a [mailbox.Pinger].
func (db *DB) Queue(name string) mailbox.Store { return queue{db, name} }

type queue struct {
	db   *DB
	name string
}

func (q queue) String() string { return q.db.String() }

type encoded struct {
	id    string
	value []byte
}

func (q queue) Put(ctx context.Context, records []mailbox.Record) (int, error) {
	if err := checkName("queue's name", q.name); err != nil {
		return 0, q.db.named(err)
	}
	if err := q.db.findFile(); err != nil {
		return 0, q.db.named(failure{err})
	}
	commands := make([]encoded, len(records))
	for i, r := range records {
		commands[i] = encoded{r.ID, storecodec.Append(make([]byte, 0, storecodec.MaxSize(r)+crc32.Size), r)}
	}
	return q.put(ctx, commands)
}

func (q queue) put(ctx context.Context, commands []encoded) (int, error) {
	n, err := write(ctx, q.db, func(t *transaction) (int, error) { return q.add(t, commands) })
	switch {
	case errors.Is(err, mailbox.ErrStoreFull) && len(commands) > 1:
		// A full disk fails a whole commit, so halving finds the command that does not fit.
		half := len(commands) / 2
		if n, err = q.put(ctx, commands[:half]); err != nil {
			return n, err
		}
		n, err = q.put(ctx, commands[half:])
		return half + n, err
	case err != nil || n == len(commands):
		return n, err
	}
	err = fmt.Errorf("%w: its commands may take up %d bytes", mailbox.ErrStoreFull, q.db.limits.bytes)
	if size, limit := int64(len(commands[n].value)), min(q.db.limits.bytes, maxCommand); size > limit {
		err = fmt.Errorf("%w: it has %d bytes and the limit is %d, so for it the %w", mailbox.ErrTooLarge, size, limit, mailbox.ErrStoreFull)
	}
	return n, q.db.named(err)
}

// add stores commands up to the first that does not fit.
func (q queue) add(t *transaction, commands []encoded) (int, error) {
	stored := t.table(commandsBucket)
	stored.bucket.FillPercent = 0.9 // a queue grows only at its end
	for i, c := range commands {
		if _, held := t.index.queues[q.name][c.id]; held {
			continue
		}
		if int64(len(c.value)) > min(q.db.limits.bytes-t.index.bytes, maxCommand) {
			return i, nil
		}
		position := t.index.last + 1
		if err := stored.add(commandKey(q.name, position), c.value); err != nil {
			return 0, err
		}
		t.index.add(q.name, c.id, position, len(c.value))
		t.undo = append(t.undo, func() { t.index.remove(q.name, c.id, len(c.value)) })
	}
	return len(commands), nil
}

func (q queue) Remove(ctx context.Context, ids []string) error {
	ids = slices.Clone(ids) // the commit may outlast the call
	return update(ctx, q.db, func(t *transaction) error { return q.remove(t, ids...) })
}

func (q queue) remove(t *transaction, ids ...string) error {
	stored := t.table(commandsBucket)
	for _, id := range ids {
		position, held := t.index.queues[q.name][id]
		if !held {
			continue
		}
		size, err := stored.remove(commandKey(q.name, position))
		if err != nil {
			return err
		}
		t.index.remove(q.name, id, size)
		t.undo = append(t.undo, func() { t.index.add(q.name, id, position, size) })
	}
	return nil
}

func (q queue) Load(ctx context.Context) ([]mailbox.Record, error) {
	// The file's lock keeps other processes out.
	if claim := storectx.ClaimOf(ctx); claim != nil && !claim.Take("file/"+q.name, q) {
		return nil, q.db.named(fmt.Errorf("queue %q: %w", q.name, mailbox.ErrInUse))
	}
	return read(ctx, q.db, func(t *transaction) ([]mailbox.Record, error) {
		records := make([]mailbox.Record, 0, len(t.index.queues[q.name]))
		err := t.table(commandsBucket).scan(queuePrefix(q.name), func(_, value []byte) error {
			record, err := storecodec.Decode(value)
			records = append(records, record)
			return err
		})
		return records, err
	})
}
