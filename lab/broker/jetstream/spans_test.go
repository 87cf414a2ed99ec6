package jetstream

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestSpansHoldWhatAListWould(t *testing.T) {
	of := func(positions []uint64) (s spans) {
		for _, position := range slices.Sorted(slices.Values(positions)) {
			s.add(position)
		}
		return s
	}
	sets := rapid.SliceOfDistinct(rapid.Uint64Range(1, 20), rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		all, some := sets.Draw(t, "all"), sets.Draw(t, "some")
		rest := slices.DeleteFunc(slices.Clone(all), func(p uint64) bool { return slices.Contains(some, p) })
		assert.Equal(t, of(rest), of(all).without(of(some)))

		s := of(all)
		for _, position := range some {
			if slices.Contains(all, position) {
				s.remove(position)
			}
		}
		assert.True(t, slices.Equal(of(rest), s), "got %v", s)
		assert.EqualValues(t, len(rest), s.count())
	})
}
