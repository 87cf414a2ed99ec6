package durable

import (
	"context"
	"errors"
	"os"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

var _ mailbox.Pinger = queue{}

func (q queue) Ping(context.Context) error { return q.db.named(q.db.ping()) }

// ping does not wait for the committer, so a slow disk is not taken for a dead one.
func (db *DB) ping() error {
	db.mu.Lock()
	closed, broken := db.closed, db.broken
	db.mu.Unlock()
	switch {
	case closed:
		return ErrClosed
	case broken != nil:
		return broken
	}
	return db.findFile()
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
