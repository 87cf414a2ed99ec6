package rank

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachKindOfTroubleOutweighsAllTheLesserOnes(t *testing.T) {
	worstFirst := []Standing{
		{Unaccounted: 1},
		{Slow: true},
		{Owed: 1000, Completed: 998},
		{Owed: 10, Completed: 9},
		{Owed: 10, Completed: 10, AgeP99: 9000},
		{Owed: 10, Completed: 10, AgeP99: 2},
	}
	for i, worse := range worstFirst {
		assert.Zero(t, Compare(worse, worse))
		for _, better := range worstFirst[i+1:] {
			assert.Positive(t, Compare(worse, better), "%+v against %+v", worse, better)
			assert.Negative(t, Compare(better, worse), "%+v against %+v", better, worse)
		}
	}
}
