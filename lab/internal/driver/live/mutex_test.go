package live

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneWhoHasGivenUpSpinningIsNotWaitedFor(t *testing.T) {
	var m mutex
	m.Lock()
	assert.False(t, m.spin())
	assert.Zero(t, m.spinning.Load())

	m.Unlock()
	assert.True(t, m.spin())
	assert.False(t, m.TryLock())
}

func TestAMutexAdmitsOneAtATime(t *testing.T) {
	var (
		m       mutex
		holders sync.WaitGroup
		entered int
	)
	for range 4 {
		holders.Go(func() {
			for range 1000 {
				m.Lock()
				entered++
				m.Unlock()
				m.giveWay()
			}
		})
	}
	holders.Wait()
	assert.Equal(t, 4000, entered)
}
