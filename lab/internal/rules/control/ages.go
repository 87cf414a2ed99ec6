package control

import "time"

// Ages stands in for a histogram of one window's ages. A controller asks only on
// which side of its two thresholds the p99 lies, and three counts can say.
type Ages struct {
	total, overEnter, underLeave int64
}

// Record counts one age.
func (a *Ages) Record(c *Controller, age time.Duration) {
	a.total++
	if over(age, c.config.Enter.AgeP99) {
		a.overEnter++
	}
	if under(age, c.config.Leave.AgeP99) {
		a.underLeave++
	}
}

// Count returns how many ages there are.
func (a *Ages) Count() int64 { return a.total }

// P99 returns an age that c judges as it would the true p99.
func (a *Ages) P99(c *Controller) time.Duration {
	switch above := a.total / 100; { // so many may lie above the p99
	case a.overEnter > above:
		return c.config.Enter.AgeP99 + 1
	case a.total-a.underLeave > above:
		return c.config.Leave.AgeP99
	}
	return 0
}
