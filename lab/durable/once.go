package durable

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/mailbox"
)

// Once applies effect unless it has applied one under this ID before, and
// reports whether it did. What effect sets is committed in one write with a
// record of the ID, so a crash leaves both or neither. If effect returns an
// error, nothing is kept and Once returns that error.
//
// Given a handler's context and the ID of its stored message, Once keeps that message
// apart from those of other queues, classes, tenants and keys that have the same ID.
// If only the payload differs, it returns [ErrIDReused]. Any other ID is one for the
// whole file. An error of the store's own wraps [mailbox.ErrStoreFailed].
//
// The effect runs inside a commit that other callers share. It must be quick,
// must not call the DB, and must change nothing but its State: it runs again
// if that commit is rolled back.
func (db *DB) Once(ctx context.Context, id string, effect func(*State) error) (applied bool, err error) {
	if id == "" {
		return false, db.named(errors.New("an effect needs an ID"))
	}
	if err := checkName("effect's ID", id); err != nil {
		return false, db.named(err)
	}
	type outcome struct {
		applied bool
		refusal error
	}
	mark := markOf(ctx, id)
	result, err := write(ctx, db, func(t *transaction) (outcome, error) {
		switch seen, err := t.applied(mark); {
		case errors.Is(err, ErrIDReused):
			return outcome{refusal: mailbox.Permanent(err)}, nil
		case seen || err != nil:
			return outcome{}, err
		}
		state := &State{values: t.table(valuesBucket), changes: map[string][]byte{}}
		if refusal := cmp.Or(state.run(effect), state.err); refusal != nil {
			return outcome{refusal: refusal}, nil
		}
		if err := state.save(); err != nil {
			return outcome{}, err
		}
		return outcome{applied: true}, t.markApplied(mark)
	})
	return result.applied, cmp.Or(err, result.refusal)
}

// Forget drops the record that [DB.Once] keeps of each ID, and leaves what the
// effects set. It does so for every queue and tenant, so forget an ID only when no
// command that has it can be delivered any more.
func (db *DB) Forget(ctx context.Context, ids []string) error {
	ids = slices.Clone(ids) // the commit may outlast the call
	return update(ctx, db, func(t *transaction) error {
		for _, id := range ids {
			if err := t.forget(id); err != nil {
				return err
			}
		}
		return nil
	})
}

// Value returns what effects have left under key, or nil.
func (db *DB) Value(ctx context.Context, key string) ([]byte, error) {
	return read(ctx, db, func(t *transaction) ([]byte, error) {
		value, err := t.table(valuesBucket).get([]byte(key))
		return bytes.Clone(value), err
	})
}

// State is the keys and values that effects work on. It is valid only until
// the effect returns.
type State struct {
	values  table
	changes map[string][]byte // held back, so that a failed effect spoils nobody's commit
	err     error
}

// Get returns a copy of the value under key, or nil.
func (s *State) Get(key string) []byte {
	value, changed := s.changes[key]
	if !changed {
		var err error
		if value, err = s.values.get([]byte(key)); err != nil {
			s.err = cmp.Or[error](s.err, failure{err})
		}
	}
	return bytes.Clone(value)
}

// Set puts a copy of value under key, or deletes the key if value is nil. A key
// that is empty or over 16 KiB fails the effect.
func (s *State) Set(key string, value []byte) {
	if key == "" {
		s.err = cmp.Or(s.err, errors.New("an effect set an empty key"))
	}
	s.err = cmp.Or(s.err, checkName("key", key))
	s.changes[key] = bytes.Clone(value)
}

// run keeps a panic in one caller's effect from taking the committer with it.
func (s *State) run(effect func(*State) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the effect panicked: %v", cause)
		}
	}()
	return effect(s)
}

func (s *State) save() error {
	for key, value := range s.changes {
		_, err := s.values.remove([]byte(key))
		if err == nil && value != nil {
			err = s.values.add([]byte(key), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
