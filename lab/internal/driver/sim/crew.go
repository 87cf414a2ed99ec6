package sim

import (
	"runtime"
	"sync"
)

// handsPerCore leaves the scheduler enough goroutines to even out sets of unequal cost.
const handsPerCore = 4

// crew is the goroutines that run the sets. Each has its own share of them, and does its
// jobs in order without waiting for the others.
type crew struct {
	hands   []chan job
	working sync.WaitGroup
}

type job struct {
	do   func(index int, s *set)
	done *sync.WaitGroup
}

func (c *crew) hire(sets []*set) {
	size := min(len(sets), handsPerCore*runtime.GOMAXPROCS(0))
	for hand := range size {
		jobs := make(chan job, mostAhead)
		c.hands = append(c.hands, jobs)
		c.working.Go(func() {
			for j := range jobs {
				for i := hand; i < len(sets); i += size {
					j.do(i, sets[i])
				}
				j.done.Done()
			}
		})
	}
}

// start has something done to every set, after all that was started before.
func (c *crew) start(do func(index int, s *set)) (done *sync.WaitGroup) {
	done = new(sync.WaitGroup)
	done.Add(len(c.hands))
	for _, jobs := range c.hands {
		jobs <- job{do, done}
	}
	return done
}

func (c *crew) dismiss() {
	for _, jobs := range c.hands {
		close(jobs)
	}
	c.working.Wait()
}
