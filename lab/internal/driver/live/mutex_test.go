package live

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMutexWaitsOutALongHoldAndGivesWayOnlySoLong(t *testing.T) {
	var (
		m       mutex
		waiters sync.WaitGroup
		entered int
	)
	m.Lock()
	for range 3 {
		waiters.Go(func() {
			m.Lock()
			defer m.Unlock()
			entered++
		})
	}
	require.Eventually(t, func() bool { return m.waiting.Load() == 3 }, time.Minute, time.Millisecond)
	m.giveWay() // to waiters that cannot get in
	assert.Zero(t, entered)

	m.Unlock()
	waiters.Wait()
	assert.Equal(t, 3, entered)
	assert.Zero(t, m.waiting.Load())
}
