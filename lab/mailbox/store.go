package mailbox

import (
	"context"
	"errors"
	"time"
)

// Store keeps accepted commands until they are done. One mailbox calls its
// store from one goroutine at a time, and batches what it writes.
type Store interface {
	// Put stores records in order, and returns once they would survive a
	// crash. The first n are stored; if that is not all, err says why, and the
	// others are not stored, unless err is ErrUncertain. Putting an ID again
	// keeps one record. Put keeps no reference to records.
	Put(ctx context.Context, records []Record) (n int, err error)

	// Remove forgets records. An unknown ID is not an error.
	Remove(ctx context.Context, ids []string) error

	// Load returns every record, in the order in which they were first put.
	Load(ctx context.Context) ([]Record, error)
}

// Record is one stored command.
type Record struct {
	ID     string // the same at every delivery
	Class  string
	Tenant string
	Key    string
	Seq    uint64
	At     time.Time // when it was published
	Data   []byte
}

var (
	// ErrStoreFull is wrapped by a Store that has no room.
	ErrStoreFull = errors.New("store is full")

	// ErrUncertain is wrapped by a Store that had to give up without learning
	// whether records were stored. Such a command is neither accepted nor rejected.
	ErrUncertain = errors.New("the store may or may not hold the command")
)
