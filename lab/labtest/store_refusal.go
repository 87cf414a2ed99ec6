package labtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// storeRefusesOneRecord lets a store take the large record, or refuse the batch
// with any error. Only ErrTooLarge promises to be about one record.
func storeRefusesOneRecord(ctx context.Context, store mailbox.Store) error {
	records := storeRecords("before", "large", "after")
	records[1].Data = make([]byte, 2<<20)
	n, err := store.Put(ctx, records)
	if !errors.Is(err, mailbox.ErrTooLarge) {
		return nil
	}
	if n != 1 || errors.Is(err, mailbox.ErrUncertain) {
		return fmt.Errorf("a Put whose second record is too large returned (%d, %v), want 1 and no doubt", n, err)
	}
	s := &storeModel{ctx: ctx, store: store, want: records[:1:1]}
	s.compare("Put refused its second record", nil)
	s.put(records[2:]...)
	return s.err
}

func storeSetsAside(ctx context.Context, store mailbox.Store) error {
	quarantine, ok := store.(mailbox.Quarantine)
	if !ok {
		return nil
	}
	s := &storeModel{ctx: ctx, store: store}
	records := storeRecords("a", "b", "c", "d")
	records[1].Tenant, records[1].Key, records[1].Seq = "t", "\xfe", 7
	s.put(records...)

	cause := errors.New("no such field:\n\"ü\"")
	for _, id := range []string{"b", "d", "b", "never put"} {
		s.want = slices.DeleteFunc(s.want, func(r mailbox.Record) bool { return r.ID == id })
		s.compare(fmt.Sprintf("SetAside of %q", id), quarantine.SetAside(ctx, id, cause))
	}
	s.remove("b")
	s.put(records[1])
	s.compare("SetAside of two records", asideHolds(ctx, quarantine, cause, records[1], records[3]))
	s.compare("Discard", quarantine.Discard(ctx, []string{"a", "b", "never put"}))
	s.compare("Discard", asideHolds(ctx, quarantine, cause, records[3]))
	return s.err
}

func storePings(ctx context.Context, store mailbox.Store) error {
	pinger, ok := store.(mailbox.Pinger)
	if !ok {
		return nil
	}
	pinged := make(chan error, 1)
	go func() { pinged <- pinger.Ping(ctx) }()
	s := &storeModel{ctx: ctx, store: store}
	s.put(storeRecords("a")...)
	s.compare("Ping during Put", <-pinged)
	return s.err
}

// asideHolds takes want in order of ID.
func asideHolds(ctx context.Context, store mailbox.Quarantine, cause error, want ...mailbox.Record) error {
	list, err := store.ListAside(ctx)
	if err != nil {
		return fmt.Errorf("then ListAside failed: %w", err)
	}
	var got []mailbox.Record
	for _, u := range list {
		if u.Cause != cause.Error() {
			return fmt.Errorf("then ListAside gave the cause %q, want %q", u.Cause, cause)
		}
		got = append(got, u.Record)
	}
	slices.SortFunc(got, func(a, b mailbox.Record) int { return strings.Compare(a.ID, b.ID) })
	return sameRecords("ListAside", got, want)
}
