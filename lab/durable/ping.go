package durable

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

var _ mailbox.Pinger = queue{}

// Ping does not wait for the committer, so a slow disk is not taken for a dead one.
func (q queue) Ping(context.Context) error {
	q.db.mu.Lock()
	refusal := q.db.broken
	if q.db.closed {
		refusal = ErrClosed
	}
	q.db.mu.Unlock()
	return q.db.named(cmp.Or(refusal, q.db.findFile()))
}

// findFile checks that the file still has its name. Writes to one that has lost it
// succeed, and no restart would find them.
func (db *DB) findFile() error {
	now, err := os.Stat(db.absolute)
	if err == nil && !os.SameFile(now, db.identity) {
		return errors.New("another file has taken its place")
	}
	return err
}
