package mailbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/rules/queue"
)

// storeTimeout bounds one call of the store.
const storeTimeout = 30 * time.Second

// commit goes with a message that is, or may come to be, in the store.
type commit struct {
	data   []byte
	answer chan error // while a Put waits; guarded by the lock
	stored bool       // guarded by the lock
}

func (c *commit) reply(err error) {
	c.answer <- err
	c.answer = nil
}

func (m *Mailbox[T]) putDurable(ctx context.Context, class int, message *Message[T]) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrRejected, err)
	}
	// Encode in normal mode too: once accepted, it is too late to object.
	data, err := m.config.Encode(message.Value)
	if err != nil {
		return fmt.Errorf("%w: encoding its value: %w", ErrRejected, err)
	}
	if message.ID == "" {
		message.ID = rand.Text()
	}
	if message.Size == 0 {
		message.Size = sizeOf(data)
	}
	answer, err := m.offer(class, message, &commit{data: data})
	if answer == nil {
		return err
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUncertain, ctx.Err())
	}
}

func sizeOf(data []byte) int32 { return int32(min(len(data), math.MaxInt32)) }

// stored is the queue's callback. The lock is held.
func (m *Mailbox[T]) stored(item *queue.Item[string, parcel[T]]) {
	m.counts[item.Class].Stored++
	commit := item.Value.commit
	m.claim(item.Value.id, commit)
	if commit.answer != nil {
		commit.reply(nil)
	}
}

// write is the one goroutine that calls the store. Whatever gathers during one
// write goes into the next.
func (m *Mailbox[T]) write() {
	m.mu.Lock()
	defer m.unlock()
	for lastTry := false; ; {
		write, ok := m.queue.NextWrite()
		switch {
		case ok:
			m.put(write.Put)
			m.remove(write.Remove)
		case m.working > 0 && m.storing.Err() == nil:
			m.await(&m.writer)
		case lastTry:
			return
		default:
			m.queue.RetryRemovals()
			lastTry = true
		}
	}
}

func (m *Mailbox[T]) put(items []queue.Item[string, parcel[T]]) {
	if len(items) == 0 {
		return
	}
	var synced int
	err := m.callStore(func(ctx context.Context) (err error) {
		records := make([]Record, len(items))
		for i := range items {
			v := m.message(&items[i])
			records[i] = Record{ID: v.ID, Class: v.Class, Tenant: v.Tenant, Key: v.Key, Seq: v.Seq, At: v.At, Data: items[i].Value.commit.data}
		}
		if synced, err = m.config.Store.Put(ctx, records); synced < len(records) && err == nil {
			return fmt.Errorf("%w: it took %d of %d records and gave no reason", ErrUncertain, synced, len(records))
		}
		return err
	})
	m.storeErr = err
	m.queue.WrotePuts(m.now(), func(i int) queue.Fate {
		switch {
		case i < synced:
			return queue.Synced
		case errors.Is(err, ErrUncertain):
			return queue.Uncertain
		}
		return queue.NotStored
	})
	m.wake()
}

func (m *Mailbox[T]) remove(items []queue.Item[string, parcel[T]]) {
	removed := true
	if ids := m.release(items); len(ids) > 0 {
		m.removeErr = m.callStore(func(ctx context.Context) error {
			return m.config.Store.Remove(ctx, ids)
		})
		removed = m.removeErr == nil
	}
	m.queue.WroteRemovals(removed)
}

// claim notes that a message relies on the record of its ID. A message that is
// put again, as from OnFail, shares that record with its earlier self, whose
// removal must then leave it alone.
func (m *Mailbox[T]) claim(id string, commit *commit) {
	if m.claims == nil {
		m.claims = map[string]int{}
	}
	m.claims[id]++
	commit.stored, commit.data = true, nil
}

// release gives up the claims of finished messages, and returns the IDs that nothing relies on.
func (m *Mailbox[T]) release(items []queue.Item[string, parcel[T]]) (ids []string) {
	for i := range items {
		id, commit := items[i].Value.id, items[i].Value.commit
		if commit.stored {
			commit.stored = false
			m.claims[id]--
		}
		if m.claims[id] == 0 {
			delete(m.claims, id)
			ids = append(ids, id)
		}
	}
	if len(m.claims) == 0 {
		m.claims = nil // a map never shrinks
	}
	return ids
}

// callStore makes a call with the lock released.
func (m *Mailbox[T]) callStore(call func(context.Context) error) error {
	if m.storing.Err() != nil {
		return errors.New("the mailbox shut down before the store was reached")
	}
	m.unlock()
	defer m.mu.Lock()
	ctx, cancel := context.WithTimeout(m.storing, storeTimeout)
	defer cancel()
	return call(ctx)
}

// replay queues what the store holds. A record that does not fit the
// configuration stops it, and stays in the store.
func (m *Mailbox[T]) replay(ctx context.Context) error {
	records, err := m.config.Store.Load(ctx)
	if err != nil {
		return fmt.Errorf("loading the store: %w", err)
	}
	for _, r := range records {
		class := m.classNamed(r.Class)
		if class < 0 || m.config.Classes[class].Use == Coalesce {
			return fmt.Errorf("stored message %q needs a class %q that does not coalesce", r.ID, r.Class)
		}
		value, err := m.config.Decode(r.Data)
		if err != nil {
			return fmt.Errorf("decoding stored message %q: %w", r.ID, err)
		}
		var item queue.Item[string, parcel[T]]
		message := Message[T]{Value: value, Key: r.Key, Seq: r.Seq, Tenant: r.Tenant, ID: r.ID, Size: sizeOf(r.Data)}
		m.pack(&item, class, m.sinceEpoch(r.At), &message, new(commit))
		m.claim(r.ID, item.Value.commit)
		m.queue.Restore(0, item)
		m.counts[class].Replayed++
	}
	return nil
}
