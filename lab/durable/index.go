package durable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pressurelab/pressurelab/lab/internal/store/storecodec"
)

// The index finds a command by its ID. It lives in memory because IDs are
// random: on disk, each command would dirty a page of its own, whereas a whole
// group in order of position fills one or two.
type index struct {
	queues map[string]map[string]uint64 // queue, then ID: position
	last   uint64                       // the highest position in use, by what is set aside too
	bytes  int64                        // of all commands
}

const positionSize = 8

// queuePrefix starts the key of each of a queue's commands. The length in
// front stops one queue's name from being the start of another's.
func queuePrefix(queue string) []byte {
	key := make([]byte, 0, 2+len(queue)+positionSize)
	return append(binary.BigEndian.AppendUint16(key, uint16(len(queue))), queue...)
}

// commandKey keeps a queue's commands together and in order.
func commandKey(queue string, position uint64) []byte {
	return binary.BigEndian.AppendUint64(queuePrefix(queue), position)
}

func splitKey(key []byte) (queue string, position uint64, ok bool) {
	end := len(key) - positionSize
	if end < 2 {
		return "", 0, false
	}
	return string(key[2:end]), binary.BigEndian.Uint64(key[end:]), true
}

// buildIndex reads every command, and sets aside what is not one. An entry that
// was altered or has vanished is damage, unless the caller wants what is left.
func (t *transaction) buildIndex(salvage bool) error {
	commands := t.table(commandsBucket)
	if err := commands.verify(); err != nil && commands.bucket == nil {
		return err
	} else if err != nil && !salvage {
		return fmt.Errorf("%w; durable.Salvage would open it with the commands that are whole", err)
	}
	t.index.queues = make(map[string]map[string]uint64)
	err := t.table(asideBucket).scan(nil, func(key, _ []byte) error {
		_, position, _ := splitKey(key)
		t.index.last = max(t.index.last, position)
		return nil
	})
	if err != nil {
		return err
	}
	var strays []stray
	var total uint64
	cursor := commands.bucket.Cursor()
	for key, sealed := cursor.First(); key != nil; key, sealed = cursor.Next() {
		value, sum, err := commands.unseal(key, sealed)
		if err != nil {
			strays = append(strays, stray{bytes.Clone(key), bytes.Clone(sealed), "it fails its checksum"})
			continue
		}
		queue, position, ok := splitKey(key)
		record, err := storecodec.Decode(value)
		if err != nil || !ok {
			strays = append(strays, stray{bytes.Clone(key), bytes.Clone(value), storecodec.ErrMalformed.Error()})
			continue
		}
		t.index.add(queue, record.ID, position, len(value))
		total += uint64(sum)
	}
	if len(strays) == 0 && total == commands.bucket.Sequence() {
		return nil
	}
	t.changed = true
	return errors.Join(t.setStraysAside(strays), commands.bucket.SetSequence(total))
}

func (x *index) add(queue, id string, position uint64, size int) {
	if x.queues[queue] == nil {
		x.queues[queue] = make(map[string]uint64)
	}
	x.queues[queue][id] = position
	x.last = max(x.last, position)
	x.bytes += int64(size)
}

func (x *index) remove(queue, id string, size int) {
	delete(x.queues[queue], id)
	if len(x.queues[queue]) == 0 {
		delete(x.queues, queue) // an emptied map would keep its memory
	}
	x.bytes -= int64(size)
}
