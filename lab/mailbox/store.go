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
	//
	// Two errors are about records[n] alone, and the caller puts the rest
	// again: after ErrTooLarge all of them, and after ErrStoreFull those that
	// are smaller.
	Put(ctx context.Context, records []Record) (n int, err error)

	// Remove forgets records. An unknown ID is not an error. It works all at once
	// or in order, so that a crash cannot leave an older record of a key and take a newer.
	Remove(ctx context.Context, ids []string) error

	// Load returns every record, in the order in which they were first put. A
	// wrapper of a built-in store must pass on ctx, or one derived from it.
	Load(ctx context.Context) ([]Record, error)
}

// A Quarantine is a [Store] that can keep a failed or unreadable record out of the
// way, so that the others run and nothing is deleted. The built-in stores are.
//
// To run such a record after all, call [Mailbox.PutBack]. While no mailbox is open,
// Put it in the store again, and then Discard it.
type Quarantine interface {
	Store

	// SetAside takes a record out of what Load returns, and keeps it with the
	// cause. After an error or a crash it is in one place or in both. Its ID is
	// then free for Put. An unknown ID is not an error.
	SetAside(ctx context.Context, id string, cause error) error

	// ListAside returns what has been set aside, by SetAside or by the store
	// itself when it could not make a record of the bytes that it held.
	ListAside(ctx context.Context) ([]Unreadable, error)

	// Discard deletes what has been set aside under these IDs, and nothing that
	// Load returns. An unknown ID is not an error.
	Discard(ctx context.Context, ids []string) error
}

// Unreadable is a record that has been set aside, because it could not be decoded or
// its handler failed. If the store itself could not read it, the store has made up its
// ID, and Data is all the bytes that it found.
type Unreadable struct {
	Record
	Cause string
}

// A Pinger is a [Store] that can tell whether its server or file has gone while
// nobody was calling it. The built-in stores are.
type Pinger interface {
	// Ping returns the reason why the store cannot be reached, if there is one,
	// within a few seconds. It may be called during any other call.
	Ping(ctx context.Context) error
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

	// ErrTooLarge is wrapped by a Store that could not hold a record even if
	// it held nothing else, so that trying again is no use.
	ErrTooLarge = errors.New("the command is too large")

	// ErrUncertain is wrapped by a Store that had to give up without learning
	// whether records were stored. Such a command is neither accepted nor rejected.
	ErrUncertain = errors.New("the store may or may not hold the command")

	// ErrStoreFailed marks an error as the store's and not the message's, as those of
	// durable.DB.Once are. A stored message whose handler returns it, ErrStoreFull or
	// ErrUncertain is tried again until the store works, and uses up no attempt.
	ErrStoreFailed = errors.New("the store failed")

	// ErrInUse is wrapped by [Open] if another mailbox has the store's queue. A mailbox
	// that gets it from its store later has been replaced, and stops.
	ErrInUse = errors.New("another mailbox is open on this queue")
)
