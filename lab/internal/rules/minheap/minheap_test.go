package minheap

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestItemsComeBackInOrderOfKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOf(rapid.Int64Min(0)).Draw(t, "keys")
		var h Heap[int64, int64]
		for _, key := range keys {
			h.Push(key, key)
		}
		for _, want := range slices.Sorted(slices.Values(keys)) {
			assert.Equal(t, want, h.Pop())
		}
		assert.Empty(t, h)
	})
}
