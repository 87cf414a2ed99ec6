package durable

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// A call is one caller's share of a commit.
type call struct {
	// run may be repeated if its transaction is rolled back. An error from it
	// is the file's, and fails the whole transaction.
	run  func(*transaction) error
	done chan error
}

// A failure is an error that is the store's own, and no fault of what was asked of it.
type failure struct{ error }

func (f failure) Unwrap() []error { return []error{f.error, mailbox.ErrStoreFailed} }

// write has the committer run do, and returns its result once that is synced.
func write[T any](ctx context.Context, db *DB, do func(*transaction) (T, error)) (T, error) {
	return submit(ctx, db, do, func(cause error) error {
		return fmt.Errorf("%w: gave up during the commit: %w", mailbox.ErrUncertain, cause)
	})
}

// update is write for a function with no result.
func update(ctx context.Context, db *DB, do func(*transaction) error) error {
	_, err := write(ctx, db, func(t *transaction) (struct{}, error) { return struct{}{}, do(t) })
	return err
}

// read is write for a function that changes nothing, and so leaves no doubt.
func read[T any](ctx context.Context, db *DB, do func(*transaction) (T, error)) (T, error) {
	return submit(ctx, db, do, func(cause error) error { return cause })
}

func submit[T any](ctx context.Context, db *DB, do func(*transaction) (T, error), tooLate func(error) error) (T, error) {
	var result, none T
	c := &call{done: make(chan error, 1), run: func(t *transaction) (err error) {
		result, err = do(t)
		return err
	}}
	if err := ctx.Err(); err != nil {
		return none, db.named(err)
	}
	err := db.enqueue(c)
	if err == nil {
		select {
		case err = <-c.done:
			db.taken.Done()
		case <-ctx.Done():
			if err = ctx.Err(); !db.withdraw(c) {
				err = tooLate(err)
				db.taken.Done()
			}
		}
	}
	if err != nil {
		return none, db.named(failure{err}) // the committer may still be writing result
	}
	return result, nil
}

func (db *DB) enqueue(c *call) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	switch {
	case db.closed:
		return ErrClosed
	case len(db.waiting) >= db.limits.waiting:
		return fmt.Errorf("%w: %d calls are already waiting for the disk", mailbox.ErrStoreFull, len(db.waiting))
	}
	db.waiting = append(db.waiting, c)
	db.arrived.Signal()
	return nil
}

// withdraw takes c back, unless the committer has already taken it.
func (db *DB) withdraw(c *call) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	i := slices.Index(db.waiting, c)
	if i >= 0 {
		db.waiting = slices.Delete(db.waiting, i, i+1)
	}
	return i >= 0
}

func (db *DB) commitUntilClosed() {
	defer close(db.stopped)
	for group := db.nextGroup(); len(group) > 0; group = db.nextGroup() {
		db.commit(group)
	}
	db.closeErr = db.file.close()
}

// nextGroup waits for calls and takes them all. It returns none once the store is closed.
//
// The callers that the last commit released are about to call again. Leaving with
// the first of them would split a crowd in two that take turns, at half the rate.
// So it lets them all wake, and yields while calls keep coming. Unlike a timer,
// that costs a lone caller nothing.
func (db *DB) nextGroup() []*call {
	db.taken.Wait()
	db.mu.Lock()
	defer db.mu.Unlock()
	for {
		for len(db.waiting) == 0 && !db.closed {
			db.arrived.Wait()
		}
		before := len(db.waiting)
		db.mu.Unlock()
		runtime.Gosched()
		db.mu.Lock()
		if group := db.waiting; len(group) == before {
			db.waiting = nil
			db.taken.Add(len(group))
			return group
		}
	}
}

func (db *DB) commit(group []*call) {
	err := db.file.transact(func(t *transaction) error {
		for _, c := range group {
			if err := c.run(t); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && db.file.broken == nil && len(group) > 1 {
		// On a full disk, the removal that would make room must not fail because
		// it rode with a command that did not fit.
		for alone := range slices.Chunk(group, 1) {
			db.commit(alone)
		}
		return
	}
	if db.file.broken != nil {
		db.mu.Lock()
		db.broken = db.file.broken
		db.mu.Unlock()
	}
	for _, c := range group {
		c.done <- err
	}
}
