package bus

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The values are those that Kafka's own tests pin for its hash.
func TestKeysHashAsTheyDoInKafka(t *testing.T) {
	for key, want := range map[string]int32{
		"21": -973932308, "foobar": -790332482, "abc": 479470107, "a-little-bit-long-string": -985981536,
	} {
		assert.Equal(t, want, int32(murmur2([]byte(key))), key)
	}
}

func TestEventsWithoutKeysSpreadOverThePartitions(t *testing.T) {
	counts := make([]int, 4)
	for id := range uint64(4000) {
		counts[Partition(Event{ID: id + 1}, len(counts))]++
	}
	for _, count := range counts {
		assert.InDelta(t, 1000, count, 100)
	}
}
