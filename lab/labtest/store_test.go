package labtest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// listStore is a correct bounded store, except for the one lie it is told to tell.
type listStore struct {
	lie     string
	records []mailbox.Record
	removed []string
	aside   []mailbox.Unreadable
}

func (s *listStore) Put(ctx context.Context, records []mailbox.Record) (n int, err error) {
	if ctx.Err() != nil {
		if s.lie == "stores what it reports as cancelled" {
			s.records = append(s.records, records...)
		}
		return 0, ctx.Err()
	}
	for _, r := range records {
		switch refusal := s.add(r); {
		case refusal == nil && err == nil:
			n++
		case refusal == nil:
		case s.lie == "counts what it had no room for":
			return len(records), nil
		case s.lie == "stores on past a refusal":
			err = refusal
		case s.lie == "blames the first record for one that is too large" && errors.Is(refusal, mailbox.ErrTooLarge):
			s.records = s.records[:len(s.records)-n]
			return 0, refusal
		default:
			return n, refusal
		}
	}
	return n, err
}

func (s *listStore) add(r mailbox.Record) error {
	room := 200_000 - len(r.Data)
	for _, held := range s.records {
		if held.ID == r.ID && s.lie != "stores an ID twice" {
			return nil
		}
		room -= len(held.Data)
	}
	switch {
	case len(r.Data) > 200_000 && s.lie != "knows only that it is full":
		return mailbox.ErrTooLarge
	case room < 0 && s.lie == "makes room by dropping the oldest":
		s.records = s.records[2:]
	case room < 0:
		return mailbox.ErrStoreFull
	case s.lie == "takes a removed ID for a duplicate" && slices.Contains(s.removed, r.ID):
		return nil
	case s.lie == "rounds the time":
		r.At = r.At.Truncate(time.Millisecond)
	}
	if s.lie != "keeps the caller's bytes" {
		r.Data = bytes.Clone(r.Data)
	}
	s.records = append(s.records, r)
	return nil
}

func (s *listStore) Remove(_ context.Context, ids []string) error {
	before := len(s.records)
	s.removed = append(s.removed, ids...)
	s.records = slices.DeleteFunc(s.records, func(r mailbox.Record) bool {
		return slices.Contains(ids, r.ID) || s.lie == "removes by prefix" && slices.Contains(ids, r.ID[:1])
	})
	if s.lie == "objects to an unknown ID" && before-len(s.records) < len(ids) {
		return errors.New("no such ID")
	}
	return nil
}

func (s *listStore) Load(context.Context) ([]mailbox.Record, error) {
	records := slices.Clone(s.records)
	if s.lie == "loads in order of ID" {
		slices.SortFunc(records, func(a, b mailbox.Record) int { return strings.Compare(a.ID, b.ID) })
	}
	if s.lie == "has no list when empty" && len(records) == 0 {
		return nil, errors.New("not found")
	}
	return records, nil
}

func (s *listStore) SetAside(ctx context.Context, id string, cause error) error {
	for _, r := range s.records {
		if r.ID == id && s.lie != "deletes what it should set aside" {
			s.aside = append(s.aside, mailbox.Unreadable{Record: r, Cause: cause.Error()})
		}
	}
	if s.lie == "still loads what it set aside" {
		return nil
	}
	return s.Remove(ctx, []string{id})
}

func (s *listStore) ListAside(context.Context) ([]mailbox.Unreadable, error) {
	return slices.Clone(s.aside), nil
}

func (s *listStore) Discard(ctx context.Context, ids []string) error {
	s.aside = slices.DeleteFunc(s.aside, func(u mailbox.Unreadable) bool { return slices.Contains(ids, u.ID) })
	if s.lie == "discards a record that was put again" {
		return s.Remove(ctx, ids)
	}
	return nil
}

func (s *listStore) Ping(context.Context) error {
	if s.lie == "says that it is gone" {
		return errors.New("gone")
	}
	return nil
}

func TestAStoreWithOnlyTheThreeMethodsAndNoErrTooLargePassesTheStoreSuite(t *testing.T) {
	TestStore(t, func(*testing.T) mailbox.Store {
		return struct{ mailbox.Store }{&listStore{lie: "knows only that it is full"}}
	})
}

func TestAnHonestStorePassesTheStoreSuite(t *testing.T) {
	TestStore(t, func(*testing.T) mailbox.Store { return new(listStore) })
}

func TestTheStoreSuiteCatchesAStoreThat(t *testing.T) {
	const filling = "a large batch is stored whole or up to where the store is full"
	const aside = "a Quarantine keeps what is set aside until it is discarded"
	for lie, promise := range map[string]string{
		"blames the first record for one that is too large": "a record that is too large costs no other its place",

		"deletes what it should set aside":     aside,
		"still loads what it set aside":        aside,
		"discards a record that was put again": aside,

		"says that it is gone":                "a Pinger finds nothing wrong with a store at work",
		"has no list when empty":              "an empty store and empty batches are no error",
		"rounds the time":                     "every field comes back as it was put",
		"loads in order of ID":                "records load in the order in which they were put",
		"stores an ID twice":                  "an ID put again keeps one record in its first place",
		"removes by prefix":                   "Remove forgets the named records and no others",
		"objects to an unknown ID":            "removing an unknown ID is no error",
		"takes a removed ID for a duplicate":  "a removed ID can be stored again",
		"keeps the caller's bytes":            "Put keeps no reference to its records",
		"stores what it reports as cancelled": "a cancelled Put says truly what it stored",
		"counts what it had no room for":      filling,
		"stores on past a refusal":            filling,
		"makes room by dropping the oldest":   filling,
	} {
		t.Run(lie, func(t *testing.T) {
			var broken []string
			for _, p := range storePromises {
				if tryStore(t.Context(), &listStore{lie: lie}, p.check) != nil {
					broken = append(broken, p.name)
				}
			}
			assert.Contains(t, broken, promise)
		})
	}
}
