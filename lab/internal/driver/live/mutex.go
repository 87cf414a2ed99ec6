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
	spinning atomic.Int32
}

func (m *mutex) Lock() {
	if !m.TryLock() && !m.spin() {
		m.Mutex.Lock()
	}
}

func (m *mutex) spin() (locked bool) {
	m.spinning.Add(1)
	defer m.spinning.Add(-1)
	for i := 0; i < spins && !locked; i++ {
		locked = m.TryLock()
	}
	return locked
}

// giveWay comes between two holds, and lets those who spin go first. It does not wait
// for one that has gone to sleep, which may have no core to wake on.
func (m *mutex) giveWay() {
	for i := 0; i < spins && m.spinning.Load() > 0; i++ {
	}
}
