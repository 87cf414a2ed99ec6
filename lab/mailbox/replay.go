package mailbox

import (
	"context"
	"fmt"
	"log/slog"
)

// replay queues what the store holds. A record whose class is missing stops it
// before anything is changed, since it is the configuration that is at fault.
func (m *Mailbox[T]) replay(ctx context.Context) error {
	records, err := m.config.Store.Load(ctx)
	if err != nil {
		return fmt.Errorf("loading the store: %w", err)
	}
	for _, r := range records {
		if class := m.classNamed(r.Class); class < 0 || m.config.Classes[class].Use == Coalesce {
			return fmt.Errorf("stored message %q needs a class %q that does not coalesce", r.ID, r.Class)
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
		// Only a count depends on this, which is no reason to strand the commands.
		aside, err := store.ListAside(ctx)
		if err != nil {
			slog.Warn("mailbox: the records that were set aside cannot be listed", "error", err)
		}
		m.writer.unreadable = max(m.writer.unreadable, len(aside))
	}
	return nil
}

func (m *Mailbox[T]) restore(r Record, value T) {
	class := m.classNamed(r.Class)
	commit := &commit{recordID: r.ID, fingerprint: fingerprintOf(r.Class, r.Tenant, r.Key, r.Data)}
	message := Message[T]{Value: value, Key: r.Key, Seq: r.Seq, Tenant: r.Tenant, ID: messageID(r.ID), Size: sizeOf(r.Data)}
	var it item[T]
	m.pack(context.Background(), &it, class, m.sinceEpoch(r.At), &message, commit)
	m.writer.claims.hold(commit)
	m.queue.Restore(0, it)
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
	m.writer.unreadable++
	slog.Error("mailbox: an unreadable message was set aside", "class", r.Class, "key", r.Key, "id", r.ID, "error", cause)
	return nil
}
