package durable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/pressurelab/pressurelab/lab/internal/store/disk"
	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// Format 1 is a bbolt file with these buckets. All but the first are tables.
// The last two are made when they are needed.
const (
	format = 1

	headerBucket    = "pressurelab" // formatKey: the format, in decimal
	commandsBucket  = "commands"    // queue and position: a command
	appliedBucket   = "applied"     // the ID given to Once: nothing, or the first command that had it
	valuesBucket    = "values"      // what effects have set
	asideBucket     = "unreadable"  // queue and position: a command and why it was set aside
	namesakesBucket = "namesakes"   // the ID given to Once and a later command that had it: its fingerprint

	formatKey = "format"
)

// lockWait is long enough for a process that was just killed to let go.
const lockWait = 500 * time.Millisecond

// longFreelist is the number of free pages past which commits stop writing their
// list, which after a drained backlog would be most of every commit. bbolt then
// walks the file for them at Open and after each failed commit, so a short list,
// as on a full disk, is better kept.
const longFreelist = 1000

// A file is the open bbolt file and its index, for use by one goroutine.
type file struct {
	bolt   *bbolt.DB
	index  index
	broken error // why nothing more may be done with the file
	wedged bool  // bbolt panicked, and may hold its own locks for ever
}

func openFile(path string, salvage bool) (*file, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = create(path)
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("not a regular file: give the path of a file")
	case info.Mode().Perm()&0o222 == 0: // the system would let root write to it
		err = fmt.Errorf("the file is read-only: %w", fs.ErrPermission)
	case info.Size() == 0:
		err = damaged("it is empty; remove it to start a new store")
	default:
		err = inspect(path)
	}
	if err != nil {
		return nil, err
	}
	f := new(file)
	if f.bolt, err = openBolt(path, false); err != nil {
		return nil, err
	}
	if err := f.transact(func(t *transaction) error { return t.verify(salvage) }); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func openBolt(path string, readOnly bool) (*bbolt.DB, error) {
	bolt, err := bbolt.Open(path, 0o600, &bbolt.Options{
		ReadOnly: readOnly, Timeout: lockWait,
		FreelistType:   bbolt.FreelistMapType, // the default is copied whole at each commit
		NoFreelistSync: true,                  // or opening could write; each commit decides anew
	})
	var errno syscall.Errno
	switch {
	case err == nil, errors.As(err, &errno):
		return bolt, err
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrLocked
	}
	return nil, damaged("%v", err)
}

// create builds the store under another name and links it into place, so that
// a crash leaves a whole store or none, and anything less is known to be damage.
func create(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, ".new-store-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := draft.Close(); err != nil {
		return err
	}
	bolt, err := bbolt.Open(draft.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	err = bolt.Update(func(tx *bbolt.Tx) error {
		for _, name := range []string{headerBucket, commandsBucket, appliedBucket, valuesBucket} {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		return tx.Bucket([]byte(headerBucket)).Put([]byte(formatKey), []byte(strconv.Itoa(format)))
	})
	if err := errors.Join(err, bolt.Close()); err != nil {
		return err
	}
	// A rename would replace a store that another process has just created.
	if err := os.Link(draft.Name(), path); errors.Is(err, fs.ErrExist) {
		return inspect(path)
	} else if err != nil {
		return err
	}
	return syncFolder(dir)
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" { // it has no such call
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// inspect decides whether the file is safe to open for writing, which by
// itself can crash on a damaged file or change someone else's.
func inspect(path string) error {
	bolt, err := openBolt(path, true)
	if err != nil {
		return err
	}
	defer bolt.Close()
	if err := checkPages(path, bolt.Info().PageSize); err != nil {
		return err
	}
	return bolt.View(func(tx *bbolt.Tx) error {
		header := tx.Bucket([]byte(headerBucket))
		if header == nil {
			return damaged("it is a bbolt file without our header, probably another program's")
		}
		switch found, err := strconv.Atoi(string(header.Get([]byte(formatKey)))); {
		case err != nil || found < 1:
			return damaged("its header names no format")
		case found > format:
			return fmt.Errorf("%w: it is format %d and this version reads format %d; upgrade pressurelab", ErrNewerFormat, found, format)
		}
		return nil
	})
}

// transact runs do in one transaction, and commits if it changed anything.
// After an error nothing has changed, unless the error is ErrUncertain.
func (f *file) transact(do func(*transaction) error) (err error) {
	if f.broken != nil {
		return f.broken
	}
	// bbolt reads through a memory map, so a file that is cut short or
	// overwritten while open arrives as a fault or a panic.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			f.broken, f.wedged = damaged("it changed while it was open: %v", cause), true
			err = fmt.Errorf("%w: %w", mailbox.ErrUncertain, f.broken)
		}
	}()

	tx, err := f.bolt.Begin(true)
	if err != nil {
		return err
	}
	t, id := &transaction{tx: tx, index: &f.index}, tx.ID()
	if err = do(t); err != nil || !t.changed {
		err = errors.Join(err, tx.Rollback())
	} else if err = f.commit(tx); err != nil {
		err = f.failedCommit(id, err)
	}
	if err != nil {
		t.undoIndex()
	}
	return err
}

func (f *file) commit(tx *bbolt.Tx) error {
	f.bolt.NoFreelistSync = f.bolt.Stats().FreePageN > longFreelist
	return tx.Commit()
}

// failedCommit works out what became of transaction id. bbolt publishes a
// commit with its last write, so if readers do not see it, it never happened.
// If they do, only the last sync failed, and the disk may hold either state.
func (f *file) failedCommit(id int, cause error) error {
	visible := id
	_ = f.bolt.View(func(tx *bbolt.Tx) error { visible = tx.ID(); return nil }) // on an error, the doubt stands
	switch {
	case visible >= id:
		f.broken = fmt.Errorf("a sync failed, so the store must be opened again: %w", cause)
		return fmt.Errorf("%w: %w", mailbox.ErrUncertain, f.broken)
	case disk.Full(cause):
		return fmt.Errorf("%w: %w", mailbox.ErrStoreFull, cause)
	}
	return cause
}

func (f *file) close() error {
	if f.wedged {
		return f.broken
	}
	return f.bolt.Close()
}
