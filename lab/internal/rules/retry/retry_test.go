package retry

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAWaitDoublesUpToItsCapAndNeverOverflows(t *testing.T) {
	for policy, want := range map[Policy][]time.Duration{
		{Backoff: 3}:                         {3, 3, 3, 3},
		{Backoff: 3, Max: 2}:                 {2, 2, 2, 2},
		{Backoff: 3, Max: 7}:                 {3, 6, 7, 7},
		{Doubling: true}:                     {0, 0, 0, 0},
		{Backoff: 3, Doubling: true}:         {3, 6, 12, math.MaxInt64 / 2},
		{Backoff: 3, Doubling: true, Max: 7}: {3, 6, 7, 7},
	} {
		assert.Equal(t, want, []time.Duration{policy.Wait(1), policy.Wait(2), policy.Wait(3), policy.Wait(1000)}, "%+v", policy)
	}
}

func TestJitterTakesOffAtMostItsFraction(t *testing.T) {
	p := Policy{Jitter: 0.5}
	assert.Equal(t, time.Second, p.Jittered(time.Second, 0))
	assert.Equal(t, 750*time.Millisecond, p.Jittered(time.Second, 0.5))
	assert.Equal(t, time.Second, Policy{}.Jittered(time.Second, 0.5))
}
