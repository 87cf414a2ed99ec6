package sim

import (
	"runtime"
	"sync"
)

// workersPerCore leaves the scheduler enough goroutines to even out sets of unequal cost.
const workersPerCore = 4

// workerPool is the goroutines that run the sets. Each has its own share of them, and does its
// jobs in order without waiting for the others.
type workerPool struct {
	workers []chan job
	working sync.WaitGroup
}

type job struct {
	do   func(index int, s *set)
	done *sync.WaitGroup
}

func (p *workerPool) open(sets []*set) {
	size := min(len(sets), workersPerCore*runtime.GOMAXPROCS(0))
	for worker := range size {
		jobs := make(chan job, mostAhead)
		p.workers = append(p.workers, jobs)
		p.working.Go(func() {
			for j := range jobs {
				for i := worker; i < len(sets); i += size {
					j.do(i, sets[i])
				}
				j.done.Done()
			}
		})
	}
}

// start has something done to every set, after all that was started before.
func (p *workerPool) start(do func(index int, s *set)) (done *sync.WaitGroup) {
	done = new(sync.WaitGroup)
	done.Add(len(p.workers))
	for _, jobs := range p.workers {
		jobs <- job{do, done}
	}
	return done
}

func (p *workerPool) close() {
	for _, jobs := range p.workers {
		close(jobs)
	}
	p.working.Wait()
}
