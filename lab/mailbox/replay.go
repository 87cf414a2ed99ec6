package mailbox

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/storectx"
)

// replayDelay is the time that the caller of Open has to assign its result, which a
// handler may use. Nothing tells when that is done, except a call such as Put.
const replayDelay = 100 * time.Millisecond

// load claims the store's queue, and returns its records. The built-in stores
// also know when two values, or two processes, stand for one queue.
func (m *Mailbox[T]) load(ctx context.Context) ([]Record, error) {
	store, claim := m.config.Store, &m.writer.claim
	// Only a pointer to something has an identity.
	if t := reflect.TypeOf(store); t.Kind() == reflect.Pointer && t.Elem().Size() > 0 && !claim.Take("", store) {
		return nil, ErrInUse
	}
	return store.Load(context.WithValue(ctx, storectx.ClaimKey{}, claim))
}

// replay queues what the store holds. A record whose class is missing stops it
// before anything is changed, since it is the configuration that is at fault.
func (m *Mailbox[T]) replay(ctx context.Context) error {
	records, err := m.load(ctx)
	if err != nil {
		return fmt.Errorf("loading the store: %w", err)
	}
	for _, r := range records {
		if err := m.checkClass(r); err != nil {
			return err
		}
	}
	for _, r := range records {
		if value, cause := m.config.decode(r.Data); cause == nil {
			m.restore(r, value)
		} else if err := m.setAside(ctx, r, cause); err != nil {
			return err
		}
	}
	if store, ok := m.config.Store.(Quarantine); ok {
		if aside, err := store.ListAside(ctx); err == nil {
			m.writer.claims.listAside(aside)
		} else { // which is no reason to strand the commands
			slog.Warn("mailbox: the records that were set aside cannot be listed", "error", err)
		}
		m.writer.unreadable = len(m.writer.claims.aside)
	}
	return nil
}

func (m *Mailbox[T]) checkClass(r Record) error {
	if class := m.classNamed(r.Class); class < 0 || m.config.Classes[class].Use == Coalesce {
		return fmt.Errorf("stored message %q needs a class %q that does not coalesce", r.ID, r.Class)
	}
	return nil
}

// restore queues a record that the store has.
func (m *Mailbox[T]) restore(r Record, value T) {
	class := m.classNamed(r.Class)
	if m.express.suits(class) { // it is no longer Durable, and the express knows nothing of held keys
		m.closeExpress()
	}
	commit := &commit{recordID: r.ID, fingerprint: r.fingerprint()}
	message := Message[T]{Value: value, Key: r.Key, Seq: r.Seq, Tenant: r.Tenant, ID: r.messageID(), Size: sizeOf(r.Data)}
	var it item[T]
	m.pack(context.Background(), &it, class, m.sinceEpoch(r.At), &message, commit)
	m.writer.claims.hold(commit)
	m.queue.Restore(it)
	m.counts[class].Replayed++
}

func (m *Mailbox[T]) setAside(ctx context.Context, r Record, cause error) error {
	store, ok := m.config.Store.(Quarantine)
	if !ok {
		return fmt.Errorf("decoding stored message %q, which this store cannot set aside: %w", r.ID, cause)
	}
	if err := store.SetAside(ctx, r.ID, cause); err != nil {
		return fmt.Errorf("decoding stored message %q: %w; setting it aside: %w", r.ID, cause, err)
	}
	m.writer.claims.aside[r.ID] = r.fingerprint()
	slog.Error("mailbox: an unreadable message was set aside", "class", r.Class, "key", r.Key, "id", r.ID, "error", cause)
	return nil
}
