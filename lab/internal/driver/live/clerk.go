package live

// clerk is a goroutine that keeps a subscriber's books. It is given its jobs under the host's lock.
type clerk struct {
	jobs    chan func()
	done    chan struct{}
	working bool
}

func newClerk() *clerk { return &clerk{jobs: make(chan func(), 1), done: make(chan struct{}, 1)} }

func (c *clerk) Start(job func()) {
	c.working = true
	c.jobs <- job
}

func (c *clerk) Wait() {
	if c.working {
		<-c.done
		c.working = false
	}
}

// run returns after dismiss.
func (c *clerk) run() {
	for job := range c.jobs {
		job()
		c.done <- struct{}{}
	}
}

func (c *clerk) dismiss() { close(c.jobs) }
