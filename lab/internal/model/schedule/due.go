package schedule

import "time"

// DueCounter counts the events that have fallen due, without making them.
type DueCounter struct {
	plan     *Plan
	phase    int
	arrivals *arrivals
	counted  int64
	next     time.Duration // when the first event not counted is due
}

// NewDueCounter returns a counter at the start of the run.
func (p *Plan) NewDueCounter() *DueCounter {
	c := &DueCounter{plan: p, arrivals: p.arrivals(0, &p.Phases[0])}
	c.lookAhead()
	return c
}

// Before returns how many events are due before the latest instant that it was given.
func (c *DueCounter) Before(now time.Duration) int64 {
	for c.next < now && c.counted < int64(c.plan.Events) {
		c.counted += 1 + int64(c.arrivals.burst) // the rest of a burst is due with its first
		c.arrivals.burst = 0
		c.lookAhead()
	}
	return c.counted
}

func (c *DueCounter) lookAhead() {
	var more bool
	for c.next, more = c.arrivals.next(); !more && c.phase+1 < len(c.plan.Phases); c.next, more = c.arrivals.next() {
		c.phase++
		c.arrivals = c.plan.arrivals(c.phase, &c.plan.Phases[c.phase])
	}
}
