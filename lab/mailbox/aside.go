package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// ListAside returns the records that the store has set aside, each with its cause:
// messages that failed with no DeadLetter or OnFail to take them, and records that
// could not be read. One that was set aside twice comes once, with its first cause.
//
// Like PutBack and Discard, it needs a store that is a [Quarantine], and a mailbox
// that has not shut down. After that, ask the store.
func (m *Mailbox[T]) ListAside(ctx context.Context) ([]Unreadable, error) {
	return m.withAside(ctx, func(Quarantine, []Unreadable) error { return nil })
}

// PutBack queues messages that were set aside, in the order in which that happened,
// behind all that waits and with all their attempts. It takes the IDs that ListAside
// gives. If one is unknown or cannot be decoded, nothing is put back. Each call reads
// all that is set aside, so give one call all the IDs.
//
// After an error or a crash, a message is set aside, stored, or both.
func (m *Mailbox[T]) PutBack(ctx context.Context, ids ...string) error {
	ids = slices.Clone(ids) // the work may outlast the call
	_, err := m.withAside(ctx, func(store Quarantine, aside []Unreadable) error {
		records, err := choose(aside, ids)
		if err != nil {
			return err
		}
		values, err := m.decodeAll(records)
		if err == nil {
			err = m.putBack(store, records, values)
		}
		return err
	})
	return err
}

// Discard deletes for good what was set aside under these IDs. An unknown ID is not an error.
func (m *Mailbox[T]) Discard(ctx context.Context, ids ...string) error {
	ids = slices.Clone(ids)
	_, err := m.withAside(ctx, func(store Quarantine, _ []Unreadable) error { return m.discard(store, ids) })
	return err
}

// withAside has the writer list what is set aside, and then run do with the lock held.
// No message can be set aside in between, to be discarded with an earlier copy.
func (m *Mailbox[T]) withAside(ctx context.Context, do func(Quarantine, []Unreadable) error) ([]Unreadable, error) {
	store, ok := m.config.Store.(Quarantine)
	if !ok {
		return nil, fmt.Errorf("mailbox: only a store that is a Quarantine sets messages aside: %w", errors.ErrUnsupported)
	}
	var aside []Unreadable
	done := make(chan error, 1)
	job := func() {
		err := ctx.Err()
		if err == nil {
			err = m.callStore(func(ctx context.Context) (err error) {
				aside, err = store.ListAside(ctx)
				return err
			})
		}
		if err == nil {
			aside = distinct(aside)
			m.writer.claims.listAside(aside)
			err = do(store, aside)
		}
		done <- err
	}

	m.mu.Lock()
	if m.closed {
		done <- errors.New("it is shut down")
	} else {
		m.writer.jobs = append(m.writer.jobs, job)
		m.startWriter()
	}
	m.mu.Unlock()
	select {
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("mailbox: %w", err)
		}
		return aside, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("mailbox: %w", ctx.Err())
	}
}

// distinct drops the later copies of a record, which a crash or a repeated Put leaves.
func distinct(aside []Unreadable) []Unreadable {
	type identity struct {
		id string
		fingerprint
	}
	seen := make(map[identity]bool, len(aside))
	return slices.DeleteFunc(slices.Clone(aside), func(u Unreadable) bool {
		record := identity{u.ID, u.fingerprint()}
		again := seen[record]
		seen[record] = true
		return again
	})
}

// choose returns the records with these IDs.
func choose(aside []Unreadable, ids []string) (records []Record, _ error) {
	found := make(map[string]bool, len(ids))
	for _, id := range ids {
		found[id] = false
	}
	for _, u := range aside {
		if _, wanted := found[u.ID]; wanted {
			records, found[u.ID] = append(records, u.Record), true
		}
	}
	for _, id := range ids {
		if !found[id] {
			return nil, fmt.Errorf("nothing is set aside under the ID %q", id)
		}
	}
	return records, nil
}

// decodeAll releases the lock meanwhile, since Decode is the user's.
func (m *Mailbox[T]) decodeAll(records []Record) (values []T, _ error) {
	m.unlock()
	defer m.mu.Lock()
	for _, r := range records {
		if err := m.checkClass(r); err != nil {
			return nil, err
		}
		value, err := m.config.decode(r.Data)
		if err != nil {
			return nil, fmt.Errorf("decoding stored message %q: %w", r.ID, err)
		}
		values = append(values, value)
	}
	return values, nil
}

// putBack stores records again, and only then discards their copies.
func (m *Mailbox[T]) putBack(store Quarantine, records []Record, values []T) (err error) {
	commits, renamed := make([]*commit, len(records)), slices.Clone(records)
	for i, r := range records {
		commits[i] = &commit{fingerprint: r.fingerprint()}
		m.writer.claims.name(r.messageID(), commits[i])
		renamed[i].ID = commits[i].recordID
	}
	var ids []string
	unstored := map[string]bool{}
	for i, refusal := range m.putRecords(renamed) {
		m.writer.claims.answered(commits[i], fateOf(refusal))
		if refusal != nil {
			err, unstored[records[i].ID] = cmp.Or(err, refusal), true
			continue
		}
		m.restore(renamed[i], values[i])
		ids = append(ids, records[i].ID)
	}
	m.watch(m.now())
	m.dispatch()
	return errors.Join(err, m.discard(store, slices.DeleteFunc(ids, func(id string) bool { return unstored[id] })))
}

func (m *Mailbox[T]) discard(store Quarantine, ids []string) error {
	if err := m.callStore(func(ctx context.Context) error { return store.Discard(ctx, ids) }); err != nil {
		return err
	}
	for _, id := range ids {
		delete(m.writer.claims.aside, id)
	}
	return nil
}
