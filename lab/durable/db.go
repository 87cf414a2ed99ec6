package durable

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
)

// The reasons for which [Open] refuses a file, besides those of the file system.
var (
	ErrLocked      = errors.New("the file is in use by another process")
	ErrDamaged     = errors.New("the file is damaged, or is not a store")
	ErrNewerFormat = errors.New("the file is of a newer format")
)

// ErrClosed is returned for a call made after [DB.Close].
var ErrClosed = errors.New("the store is closed")

// An Option changes what [Open] does.
type Option func(*limits)

type limits struct {
	bytes   int64
	waiting int
	salvage bool
}

// MaxBytes bounds the size of the commands in all queues together: past it,
// Put returns [mailbox.ErrStoreFull] until some are removed, and
// [mailbox.ErrTooLarge] as well for a command that is over the bound by itself.
// The file is larger than its commands, and reuses freed room but never shrinks.
// Without this option the disk is the bound.
func MaxBytes(n int64) Option { return func(l *limits) { l.bytes = n } }

// MaxWaiting bounds the calls that may wait for the next commit. One more is
// refused at once with [mailbox.ErrStoreFull]. The default is 4,096.
func MaxWaiting(n int) Option { return func(l *limits) { l.waiting = n } }

// Salvage lets [Open] accept a file in which commands have been altered or have
// vanished. Those that fail their checksum are set aside, and the rest run.
// Damage to the file's structure, or to what [DB.Once] keeps, is still refused.
func Salvage() Option { return func(l *limits) { l.salvage = true } }

// DB is an open store file. It is safe for concurrent use.
type DB struct {
	path   string
	limits limits
	file   *file // only the committer touches it

	absolute string // path, whatever becomes of the working directory
	identity fs.FileInfo

	mu      sync.Mutex
	arrived sync.Cond // signalled when waiting or closed changes
	waiting []*call
	closed  bool
	broken  error // a copy of the file's

	taken sync.WaitGroup // callers whose call the committer has, until they have woken to its answer

	stopped  chan struct{} // closed by the committer, once it has set closeErr
	closeErr error
}

// Open opens the store at path, creating it and its folder if need be. One
// process at a time can have a store open.
func Open(path string, options ...Option) (*DB, error) {
	db := &DB{path: path, limits: limits{bytes: math.MaxInt64, waiting: 4096}, stopped: make(chan struct{})}
	db.arrived.L = &db.mu
	for _, option := range options {
		option(&db.limits)
	}
	if db.limits.bytes <= 0 || db.limits.waiting <= 0 {
		return nil, db.named(errors.New("MaxBytes and MaxWaiting must be above zero"))
	}
	var err error
	if db.absolute, err = filepath.Abs(path); err != nil {
		return nil, db.named(err)
	}
	if db.file, err = openFile(path, db.limits.salvage); err != nil {
		return nil, db.named(err)
	}
	if db.identity, err = os.Stat(db.absolute); err != nil {
		return nil, db.named(errors.Join(err, db.file.close()))
	}
	go db.commitUntilClosed()
	return db, nil
}

// Backlog returns the number of commands in each queue that holds any.
func (db *DB) Backlog() (map[string]int, error) {
	return read(context.Background(), db, func(t *transaction) (map[string]int, error) {
		counts := make(map[string]int, len(t.index.queues))
		for name, positions := range t.index.queues {
			counts[name] = len(positions)
		}
		return counts, nil
	})
}

// Close commits the calls that are already waiting and releases the file.
// Stored commands stay in it. Closing again does nothing.
//
// A file that was damaged while open gives [ErrDamaged], and stays locked until
// the process ends.
func (db *DB) Close() error {
	db.mu.Lock()
	db.closed = true
	db.arrived.Signal()
	db.mu.Unlock()
	<-db.stopped
	return db.named(db.closeErr)
}

// String says where commands are kept and what accepting one means.
func (db *DB) String() string {
	return fmt.Sprintf("bbolt file %s: a command is synced to disk before it is accepted", db.path)
}

func (db *DB) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s: %w", db.path, err)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}
