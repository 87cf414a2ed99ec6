package mailbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
	"github.com/pressurelab/pressurelab/lab/internal/storectx"
)

// storeTimeout bounds one write to the store.
const storeTimeout = 30 * time.Second

// commit goes with a message that is, or may come to be, in the store.
type commit struct {
	data        []byte // until it is stored
	fingerprint fingerprint

	// These are guarded by the lock.
	recordID string
	answer   chan error // while a Put waits
	stored   bool
}

func (c *commit) reply(err error) {
	c.answer <- err
	c.answer = nil
}

// writer is the state of the one goroutine that calls the store. Whatever gathers
// during one write goes into the next.
type writer[T any] struct {
	ctx      context.Context
	stop     context.CancelFunc
	running  bool
	claim    storectx.Claim // on the store's queue
	claims   claims
	failures failures[T]
	jobs     []func() // each is entered and left with the lock held

	refusal           error // of the record that the queue is being told about
	putErr, removeErr error // of the last calls
	ousted            error // another mailbox has taken the queue
	unreadable        int   // records that the store had set aside at Open
}

func newWriter[T any](ctx context.Context) *writer[T] {
	w := &writer[T]{claims: claims{live: map[string]claim{}, aside: map[string]fingerprint{}}}
	w.ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	return w
}

// prepare encodes a message of a Durable class. From here on its value is the one that
// a restart would find, and the caller's is free to change.
func (m *Mailbox[T]) prepare(message *Message[T]) (*commit, error) {
	data, value, err := m.config.roundTrip(message.Value)
	if err != nil {
		return nil, err
	}
	message.Value = value
	if message.ID == "" {
		message.ID = rand.Text()
	}
	if message.Size <= 0 {
		message.Size = sizeOf(data)
	}
	record := Record{Class: message.Class, Tenant: message.Tenant, Key: message.Key, Data: data}
	return &commit{data: data, fingerprint: record.fingerprint()}, nil
}

func sizeOf[S string | []byte](data S) int32 { return int32(min(len(data), math.MaxInt32)) }

func awaitStore(ctx context.Context, answer <-chan error) error {
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-answer:
		return err
	default:
		return fmt.Errorf("%w: %w", ErrUncertain, ctx.Err())
	}
}

// stored accepts a message that the store has synced. The lock is held.
func (m *Mailbox[T]) stored(it *item[T]) {
	m.counts[it.Class].Stored++
	commit := it.Value.commit
	m.writer.claims.hold(commit)
	if commit.answer != nil {
		commit.reply(nil)
	}
}

// startWriter does so if there is anything to write. The lock is held.
func (m *Mailbox[T]) startWriter() {
	if w := m.writer; !w.running && (m.queue.HasWrite() || len(w.failures.line)+len(w.jobs) > 0) {
		w.running = true
		m.start(m.write)
	}
}

// write returns with the lock held.
func (m *Mailbox[T]) write() {
	m.mu.Lock()
	for w, lastTry := m.writer, false; ; {
		write, ok := m.queue.NextWrite()
		if ok {
			m.put(write.Put)
			m.remove(write.Remove)
		}
		m.writeFailures()
		switch {
		case len(w.jobs) > 0:
			job := w.jobs[0]
			w.jobs = popFront(w.jobs)
			job()
		case m.queue.HasWrite(), len(w.failures.line) > 0:
		case m.closed && !lastTry: // no later write may come to take failed removals along
			m.queue.RetryRemovals()
			lastTry = true
		default:
			w.running = false
			return
		}
	}
}

func (m *Mailbox[T]) put(items []item[T]) {
	if len(items) == 0 {
		return
	}
	w := m.writer
	records := make([]Record, len(items))
	for i := range items {
		v, commit := m.message(&items[i]), items[i].Value.commit
		w.claims.name(v.ID, commit)
		records[i] = Record{ID: commit.recordID, Class: v.Class, Tenant: v.Tenant, Key: v.Key, Seq: v.Seq, At: v.At, Data: commit.data}
	}
	errs := m.putRecords(records)

	w.putErr = nil
	m.queue.WrotePuts(m.now(), func(i int) queue.Fate {
		fate := fateOf(errs[i])
		w.claims.answered(items[i].Value.commit, fate)
		if w.refusal = errs[i]; w.refusal == nil {
			m.stored(&items[i])
		} else if !errors.Is(w.refusal, ErrTooLarge) {
			w.putErr = w.refusal
		}
		return fate
	})
	m.dispatch()
}

// putRecords stores records, and returns the error of each that was not stored. One that
// does not fit takes with it only those that could not fit either.
func (m *Mailbox[T]) putRecords(records []Record) []error {
	errs, places := make([]error, len(records)), make([]int, len(records)) // of what is left, in errs
	for i := range places {
		places[i] = i
	}
	for records = slices.Clone(records); len(records) > 0; {
		var n int
		err := m.callStore(func(ctx context.Context) (err error) {
			n, err = m.config.Store.Put(ctx, records)
			return err
		})
		if n = max(n, 0); n >= len(records) {
			break
		}
		if err == nil {
			err = fmt.Errorf("%w: it took %d of %d records and gave no reason", ErrUncertain, n, len(records))
		}
		left, refused := 0, records[n]
		for i := n; i < len(records); i++ {
			if i > n && records[i].mayFitAfter(refused, err) {
				records[left], places[left] = records[i], places[i]
				left++
			} else {
				errs[places[i]] = err
			}
		}
		records = records[:left]
	}
	return errs
}

func (r Record) mayFitAfter(refused Record, why error) bool {
	return !errors.Is(why, ErrUncertain) && (errors.Is(why, ErrTooLarge) || errors.Is(why, ErrStoreFull) && r.size() < refused.size())
}

func fateOf(err error) queue.Fate {
	switch {
	case err == nil:
		return queue.Synced
	case errors.Is(err, ErrUncertain):
		return queue.Uncertain
	}
	return queue.NotStored
}

func (r Record) size() int {
	return len(r.ID) + len(r.Class) + len(r.Tenant) + len(r.Key) + len(r.Data)
}

func (m *Mailbox[T]) remove(items []item[T]) {
	w := m.writer
	var ids []string
	for i := range items {
		if commit := items[i].Value.commit; w.claims.release(commit) {
			ids = append(ids, commit.recordID)
		}
	}
	if len(ids) > 0 {
		w.removeErr = m.callStore(func(ctx context.Context) error { return m.config.Store.Remove(ctx, ids) })
		if w.removeErr != nil {
			m.queue.WroteRemovals(false)
			return
		}
		w.claims.forget(ids...)
	}
	m.queue.WroteRemovals(true)
}

// callStore makes a call with the lock released.
func (m *Mailbox[T]) callStore(call func(context.Context) error) error {
	w := m.writer
	if w.ctx.Err() != nil {
		return cmp.Or(w.ousted, errors.New("the mailbox shut down before the store was reached"))
	}
	m.unlock()
	ctx, cancel := context.WithTimeout(w.ctx, storeTimeout)
	err := call(ctx)
	cancel()
	m.mu.Lock()
	if errors.Is(err, ErrInUse) { // what is stored is now the other mailbox's to handle
		w.ousted = err
		w.stop()
		m.stop()
		m.close()
	}
	return err
}

// Ping returns why the store cannot be reached, if it is a [Pinger]. Unlike
// Snapshot.StoreErr, it notices a server that died while nothing was being put.
func (m *Mailbox[T]) Ping(ctx context.Context) error {
	if store, ok := m.config.Store.(Pinger); ok {
		return store.Ping(ctx)
	}
	return nil
}
