package live

import (
	"sync"
	"sync/atomic"
)

// spins outlast a stride of arrivals, which is shorter than going to sleep and being woken.
const spins = 20_000

// mutex lets a long job share a lock with short ones. A sync.Mutex goes back to whoever has just
// released it, so a burst of arrivals would keep the workers out until it was over, and the time
// would count as their handlers'. With this one the burst is taken while the handlers run.
type mutex struct {
	sync.Mutex
	waiting atomic.Int32
}

func (m *mutex) Lock() {
	if m.TryLock() {
		return
	}
	m.waiting.Add(1)
	defer m.waiting.Add(-1)
	for range spins {
		if m.TryLock() {
			return
		}
	}
	m.Mutex.Lock()
}

// giveWay comes between two holds, and lets those who wait go first.
func (m *mutex) giveWay() {
	for i := 0; i < spins && m.waiting.Load() > 0; i++ {
	}
}
