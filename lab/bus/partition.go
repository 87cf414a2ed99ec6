package bus

import (
	"encoding/binary"
	"strconv"
)

// Partition returns the partition of a log, from 0, to which the lab's own model
// sends an event. An adapter that uses it gets the same hot partitions as the sim
// clock. It is Kafka's default: MurmurHash2 of the key, or of the ID if there is none.
func Partition(e Event, partitions int) int {
	key := []byte(e.Key)
	if len(key) == 0 {
		key = strconv.AppendUint(make([]byte, 0, 20), e.ID, 10) // on the stack
	}
	return int(murmur2(key)&(1<<31-1)) % partitions
}

func murmur2(data []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(data) > 0 {
		var tail [4]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint32(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}
