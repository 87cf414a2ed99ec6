package durable

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/storectx"
)

// ErrIDReused is wrapped by [DB.Once] for a command that has the ID, queue, class, tenant
// and key of one that was applied, and another payload. Skipping it could lose a command,
// and applying it could repeat one.
var ErrIDReused = errors.New("a command with another payload was applied under this ID")

const scopeSize = 16

// A mark is the record that an effect was applied. One with no scope stands for every
// command that has its ID, as all did in earlier releases.
//
// The first mark of an ID is kept under that ID alone, so that most effects need
// one entry. Any others are among the namesakes.
type mark struct {
	id          string
	scope       []byte // a hash of the command's queue, class, tenant and key
	fingerprint []byte
}

func markOf(ctx context.Context, id string) mark {
	c, ok := storectx.CommandOf(ctx, id)
	if !ok {
		return mark{id: id}
	}
	scope := sha256.Sum256(fmt.Appendf(nil, "%x %x %x %x", c.Queue, c.Class, c.Tenant, c.Key))
	return mark{id, scope[:scopeSize], binary.BigEndian.AppendUint64(nil, c.Fingerprint)}
}

func (m mark) namesakeKey() []byte { return append(queuePrefix(m.id), m.scope...) }

func (t *transaction) applied(m mark) (bool, error) {
	first, err := t.table(appliedBucket).get([]byte(m.id))
	if len(first) == 0 || m.scope == nil {
		return first != nil, err
	}
	fingerprint, same := bytes.CutPrefix(first, m.scope)
	if !same {
		fingerprint, err = t.table(namesakesBucket).get(m.namesakeKey())
	}
	if fingerprint != nil && !bytes.Equal(fingerprint, m.fingerprint) {
		return false, fmt.Errorf("%q: %w", m.id, ErrIDReused)
	}
	return fingerprint != nil, err
}

func (t *transaction) markApplied(m mark) error {
	applied := t.table(appliedBucket)
	if applied.bucket.Get([]byte(m.id)) == nil {
		return applied.add([]byte(m.id), slices.Concat(m.scope, m.fingerprint))
	}
	return t.table(namesakesBucket).add(m.namesakeKey(), m.fingerprint)
}

// forget drops every mark of an ID.
func (t *transaction) forget(id string) error {
	err := t.table(namesakesBucket).removeIf(queuePrefix(id), func([]byte) (bool, error) { return true, nil })
	if err == nil {
		_, err = t.table(appliedBucket).remove([]byte(id))
	}
	return err
}
