package durable

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"go.etcd.io/bbolt"
)

// A transaction is one commit in the making.
type transaction struct {
	tx      *bbolt.Tx
	index   *index
	undo    []func() // takes the index back, should the commit fail
	changed bool
}

func (t *transaction) undoIndex() {
	for _, undo := range slices.Backward(t.undo) {
		undo()
	}
}

// verify reads every entry of the file, and builds the index on the way.
func (t *transaction) verify(salvage bool) error {
	for _, name := range []string{appliedBucket, valuesBucket, asideBucket, namesakesBucket} {
		madeWhenNeeded := name == asideBucket || name == namesakesBucket
		if table := t.table(name); table.bucket == nil && madeWhenNeeded {
			continue
		} else if err := table.verify(); err != nil {
			return err
		}
	}
	return t.buildIndex(salvage)
}

// A table is a bucket that notices damage, which bbolt does not. Each value
// ends in a checksum of its entry, and the bucket's sequence number is the sum
// of those checksums, so an entry can neither change nor vanish unseen.
type table struct {
	name   string
	bucket *bbolt.Bucket
	owner  *transaction
}

func (t *transaction) table(name string) table {
	return table{name, t.tx.Bucket([]byte(name)), t}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func (t table) unseal(key, sealed []byte) (value []byte, sum uint32, err error) {
	if end := len(sealed) - crc32.Size; end >= 0 {
		value, sum = sealed[:end], binary.BigEndian.Uint32(sealed[end:])
		if sum == checksum(key, value) {
			return value, sum, nil
		}
	}
	return nil, 0, damaged("an entry among its %s fails its checksum", t.name)
}

// get returns nil for a missing key. The value is valid until the transaction ends.
func (t table) get(key []byte) ([]byte, error) {
	if t.bucket == nil {
		return nil, nil
	}
	sealed := t.bucket.Get(key)
	if sealed == nil {
		return nil, nil
	}
	value, _, err := t.unseal(key, sealed)
	return value, err
}

// scan visits in order the entries whose keys start with prefix.
func (t table) scan(prefix []byte, visit func(key, value []byte) error) error {
	if t.bucket == nil {
		return nil
	}
	cursor := t.bucket.Cursor()
	for key, sealed := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, sealed = cursor.Next() {
		value, _, err := t.unseal(key, sealed)
		if err == nil {
			err = visit(key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add stores a value under a key that is not in use. The checksum goes into
// the value's spare capacity, if it has any.
func (t table) add(key, value []byte) (err error) {
	if t.bucket == nil {
		if t.bucket, err = t.owner.tx.CreateBucketIfNotExists([]byte(t.name)); err != nil {
			return err
		}
	}
	sum := checksum(key, value)
	if err := t.bucket.Put(key, binary.BigEndian.AppendUint32(value, sum)); err != nil {
		return err
	}
	t.owner.changed = true
	return t.bucket.SetSequence(t.bucket.Sequence() + uint64(sum))
}

// remove deletes a key if it is there, and returns the size of its value.
func (t table) remove(key []byte) (int, error) {
	sealed := t.bucket.Get(key)
	if sealed == nil {
		return 0, nil
	}
	value, sum, err := t.unseal(key, sealed)
	if err != nil {
		return 0, err
	}
	if err := t.bucket.Delete(key); err != nil {
		return 0, err
	}
	t.owner.changed = true
	return len(value), t.bucket.SetSequence(t.bucket.Sequence() - uint64(sum))
}

// removeIf deletes those of the entries under prefix whose values match.
func (t table) removeIf(prefix []byte, match func(value []byte) (bool, error)) error {
	var keys [][]byte // a cursor loses its place when a key is deleted under it
	err := t.scan(prefix, func(key, value []byte) error {
		matches, err := match(value)
		if matches {
			keys = append(keys, bytes.Clone(key))
		}
		return err
	})
	for i := 0; i < len(keys) && err == nil; i++ {
		_, err = t.remove(keys[i])
	}
	return err
}

func (t table) verify() error {
	if t.bucket == nil {
		return damaged("its %s are missing", t.name)
	}
	var total uint64
	err := t.bucket.ForEach(func(key, sealed []byte) error {
		_, sum, err := t.unseal(key, sealed)
		total += uint64(sum)
		return err
	})
	if err == nil && total != t.bucket.Sequence() {
		return damaged("its %s do not add up to their checksum", t.name)
	}
	return err
}
