package labtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// TestStore checks that a store keeps the promises of [mailbox.Store], one
// subtest for each. Every call of open must return an empty store with room for
// 100 commands and 128 KiB, and arrange its own clean-up.
//
// If the store can be bounded, run the suite once more with a bound under 1,000
// commands or 1 MB, so that it sees the store fill up. What survives a crash is
// beyond it: that takes a process to kill. A store that is a
// [mailbox.Quarantine] or a [mailbox.Pinger] is held to those promises too.
func TestStore(t *testing.T, open func(t *testing.T) mailbox.Store) {
	t.Helper()
	for _, promise := range storePromises {
		t.Run(promise.name, func(t *testing.T) {
			store := open(t)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := tryStore(ctx, store, promise.check); err != nil {
				t.Error(err)
			}
		})
	}
}

var storePromises = []struct {
	name  string
	check func(*storeModel)
}{
	{"an empty store and empty batches are no error", func(s *storeModel) {
		s.put()
		s.remove()
	}},
	{"every field comes back as it was put", func(s *storeModel) {
		s.put(
			mailbox.Record{ID: "bare"},
			mailbox.Record{
				ID: "a.b *>\r\n/../命令\x00\xff", Class: "Zahlung ü", Tenant: " t\t1 ", Key: "\xfe",
				Seq: math.MaxUint64, At: time.Date(2031, 5, 6, 7, 8, 9, 123456789, time.FixedZone("", 3600)),
				Data: bytes.Repeat([]byte{0, 0xff, '\r', '\n'}, 16<<10),
			})
	}},
	{"records load in the order in which they were put", func(s *storeModel) {
		s.put(storeRecords("z", "10", "a")...)
		s.put(storeRecords("9", "A")...)
	}},
	{"an ID put again keeps one record in its first place", func(s *storeModel) {
		s.put(storeRecords("a", "b", "a")...)
		s.put(storeRecords("a", "c")...)
	}},
	{"Remove forgets the named records and no others", func(s *storeModel) {
		s.put(storeRecords("a", "ab", "b", "c", "d")...)
		s.remove("b")
		s.remove("d", "a")
	}},
	{"removing an unknown ID is no error", func(s *storeModel) {
		s.put(storeRecords("a", "b")...)
		s.remove("never put", "a", "a")
		s.remove("a")
	}},
	{"a removed ID can be stored again", func(s *storeModel) {
		s.put(storeRecords("a", "b")...)
		s.remove("a")
		s.put(storeRecords("a")...)
	}},
	{"any mix of calls leaves what a list would hold", func(s *storeModel) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 40 {
			ids := make([]string, random.IntN(12))
			for i := range ids {
				ids[i] = fmt.Sprint(random.IntN(30))
			}
			if random.IntN(2) == 0 {
				s.put(storeRecords(ids...)...)
			} else {
				s.remove(ids...)
			}
		}
	}},
	{"Put keeps no reference to its records", storeKeepsNoReference},
	{"a large batch is stored whole or up to where the store is full", storeCountsHonestly},
	{"a cancelled Put says truly what it stored", storeCancelsHonestly},
	{"a record that is too large costs no other its place", storeRefusesOneRecord},
	{"a Quarantine keeps what is set aside until it is discarded", storeSetsAside},
	{"a Pinger finds nothing wrong with a store at work", storePings},
}

// A storeModel makes each call on a store and on a plain list, compares the
// two, and keeps the first difference.
type storeModel struct {
	ctx   context.Context
	store mailbox.Store
	want  []mailbox.Record
	err   error
}

func tryStore(ctx context.Context, store mailbox.Store, check func(*storeModel)) error {
	s := &storeModel{ctx: ctx, store: store}
	check(s)
	return s.err
}

func (s *storeModel) object(format string, args ...any) {
	s.err = cmp.Or(s.err, fmt.Errorf(format, args...))
}

func (s *storeModel) put(records ...mailbox.Record) {
	for _, r := range records {
		if !slices.ContainsFunc(s.want, func(held mailbox.Record) bool { return held.ID == r.ID }) {
			s.want = append(s.want, r)
		}
	}
	n, err := s.store.Put(s.ctx, records)
	if err == nil && n != len(records) {
		err = fmt.Errorf("it counted %d and gave no error", n)
	}
	s.compare(fmt.Sprintf("Put of %d records", len(records)), err)
}

func (s *storeModel) remove(ids ...string) {
	s.want = slices.DeleteFunc(s.want, func(held mailbox.Record) bool { return slices.Contains(ids, held.ID) })
	s.compare(fmt.Sprintf("Remove of %d IDs", len(ids)), s.store.Remove(s.ctx, ids))
}

func (s *storeModel) compare(call string, err error) {
	if err != nil {
		s.object("%s: %w", call, err)
	} else if got, err := s.store.Load(s.ctx); err != nil {
		s.object("%s: then Load failed: %w", call, err)
	} else {
		s.same(call+": then Load", got, s.want)
	}
}

func storeRecords(ids ...string) []mailbox.Record {
	records := make([]mailbox.Record, len(ids))
	for i, id := range ids {
		records[i] = mailbox.Record{ID: id, Class: "command", Data: []byte("data of " + id)}
	}
	return records
}

func (s *storeModel) same(method string, got, want []mailbox.Record) {
	show := func(r mailbox.Record) string {
		return fmt.Sprintf("{ID %q, Class %q, Tenant %q, Key %q, Seq %d, At %v, %d bytes of Data %.20q}",
			r.ID, r.Class, r.Tenant, r.Key, r.Seq, r.At.UTC(), len(r.Data), r.Data)
	}
	for i := range min(len(got), len(want)) {
		if show(got[i]) != show(want[i]) || !bytes.Equal(got[i].Data, want[i].Data) {
			s.object("%s gave as record %d\n\t%s, want\n\t%s", method, i, show(got[i]), show(want[i]))
		}
	}
	if len(got) != len(want) {
		s.object("%s gave %d records, want %d", method, len(got), len(want))
	}
}

func storeKeepsNoReference(s *storeModel) {
	records := storeRecords("a")
	s.put(records...)
	clear(records[0].Data)
	clear(records)
	s.want = storeRecords("a")
	s.compare("the caller reused its records", nil)
}

func storeCountsHonestly(s *storeModel) {
	records := make([]mailbox.Record, 1000)
	for i := range records {
		// Every other one is small, to tempt a full store into skipping ahead.
		records[i] = mailbox.Record{ID: fmt.Sprint(i), Data: make([]byte, i%2*2000)}
	}
	n, err := s.store.Put(s.ctx, records)
	whole := n == len(records) && err == nil
	if full := n > 0 && n < len(records) && errors.Is(err, mailbox.ErrStoreFull); !whole && !full {
		s.object("a Put of %d records returned (%d, %v), want them all, or some and ErrStoreFull", len(records), n, err)
		return
	}
	s.want = slices.Clone(records[:n])
	s.compare(fmt.Sprintf("Put counted %d records", n), nil)

	ids := make([]string, n)
	for i := range ids {
		ids[i] = records[i].ID
	}
	s.put(records[0]) // takes no room, so even a full store accepts it
	s.remove(ids...)
	s.put(records[len(records)-1])
}

func storeCancelsHonestly(s *storeModel) {
	cancelled, cancel := context.WithCancel(s.ctx)
	cancel()
	records := storeRecords("a", "b")
	n, err := s.store.Put(cancelled, records)
	if n < 0 || n > len(records) || (n == len(records)) != (err == nil) {
		s.object("a cancelled Put of %d records returned (%d, %v)", len(records), n, err)
		return
	}
	s.want = records[:n:n]
	if !errors.Is(err, mailbox.ErrUncertain) {
		s.compare(fmt.Sprintf("a cancelled Put returned (%d, %v)", n, err), nil)
	}
	s.put(records...)
}
