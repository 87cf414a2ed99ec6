package labtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// storeRefusesOneRecord lets a store take the large record, or refuse the batch
// with any error. Only ErrTooLarge promises to be about one record.
func storeRefusesOneRecord(s *storeModel) {
	records := storeRecords("before", "large", "after")
	records[1].Data = make([]byte, 2<<20)
	n, err := s.store.Put(s.ctx, records)
	if !errors.Is(err, mailbox.ErrTooLarge) {
		return
	}
	if n != 1 || errors.Is(err, mailbox.ErrUncertain) {
		s.object("a Put whose second record is too large returned (%d, %v), want 1 and no doubt", n, err)
		return
	}
	s.want = records[:1:1]
	s.compare("Put refused its second record", nil)
	s.put(records[2:]...)
}

func storeSetsAside(s *storeModel) {
	quarantine, ok := s.store.(mailbox.Quarantine)
	if !ok {
		return
	}
	records := storeRecords("a", "b", "c", "d")
	records[1].Tenant, records[1].Key, records[1].Seq = "t", "\xfe", 7
	s.put(records...)

	cause := errors.New("no such field:\n\"ü\"")
	for _, id := range []string{"b", "d", "b", "never put"} {
		s.want = slices.DeleteFunc(s.want, func(r mailbox.Record) bool { return r.ID == id })
		s.compare(fmt.Sprintf("SetAside of %q", id), quarantine.SetAside(s.ctx, id, cause))
	}
	s.remove("b")
	s.put(records[1])
	s.compareAside("SetAside of two records", cause, records[1], records[3])
	s.compare("Discard", quarantine.Discard(s.ctx, []string{"a", "b", "never put"}))
	s.compareAside("Discard", cause, records[3])
}

func storePings(s *storeModel) {
	pinger, ok := s.store.(mailbox.Pinger)
	if !ok {
		return
	}
	pinged := make(chan error, 1)
	go func() { pinged <- pinger.Ping(s.ctx) }()
	s.put(storeRecords("a")...)
	s.compare("Ping during Put", <-pinged)
}

// compareAside takes want in order of ID.
func (s *storeModel) compareAside(call string, cause error, want ...mailbox.Record) {
	list, err := s.store.(mailbox.Quarantine).ListAside(s.ctx)
	s.compare(call+": then ListAside", err)
	var got []mailbox.Record
	for _, u := range list {
		if got = append(got, u.Record); u.Cause != cause.Error() {
			s.object("%s: then ListAside gave the cause %q, want %q", call, u.Cause, cause)
		}
	}
	slices.SortFunc(got, func(a, b mailbox.Record) int { return strings.Compare(a.ID, b.ID) })
	s.same(call+": then ListAside", got, want)
}
