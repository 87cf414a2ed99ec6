package durable

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/pressurelab/pressurelab/lab/internal/store/storecodec"
)

// The index finds a command by its ID. It lives in memory because IDs are
// random: on disk, each command would dirty a page of its own, whereas a whole
// group in order of position fills one or two.
type index struct {
	queues map[string]map[string]uint64 // queue, then ID: position
	last   uint64                       // the highest position in use
	bytes  int64                        // of all commands
}

const positionSize = 8

// commandKey keeps a queue's commands together and in order. The length in
// front stops one queue's name from being the start of another's.
func commandKey(queue string, position uint64) []byte {
	key := make([]byte, 0, 2+len(queue)+positionSize)
	key = append(binary.BigEndian.AppendUint16(key, uint16(len(queue))), queue...)
	return binary.BigEndian.AppendUint64(key, position)
}

func (t *transaction) buildIndex() error {
	t.index.queues = make(map[string]map[string]uint64)
	return t.table(commandsBucket).bucket.ForEach(func(key, sealed []byte) error {
		value, end := sealed[:len(sealed)-crc32.Size], len(key)-positionSize
		record, err := storecodec.Decode(value)
		if err != nil || end < 2 {
			return damaged("one of its commands cannot be read")
		}
		t.index.add(string(key[2:end]), record.ID, binary.BigEndian.Uint64(key[end:]), len(value))
		return nil
	})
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
