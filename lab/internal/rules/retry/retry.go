// Package retry decides whether a failed handling is tried again, and how soon.
package retry

import (
	"cmp"
	"math"
	"time"
)

// Policy is the rule for one subscriber.
type Policy struct {
	Attempts int // the first included
	Backoff  time.Duration
	Doubling bool          // each wait is twice the last
	Max      time.Duration // each wait is twice the last up to this, with or without Doubling; 0 is no cap
	Jitter   float64       // the most of a wait that chance may take off, from 0 to 1
}

// Allows reports whether another attempt may follow so many.
func (p Policy) Allows(attempts int) bool { return attempts < p.Attempts }

// Wait returns the pause that follows a failed attempt, counting from 1.
func (p Policy) Wait(attempt int) time.Duration {
	longest := cmp.Or(p.Max, math.MaxInt64/2) // leaves room to add the present time
	doublings := 0
	if p.Doubling || p.Max > 0 {
		doublings = attempt - 1
	}
	if p.Backoff > longest>>doublings {
		return longest
	}
	return p.Backoff << doublings
}

// Jittered shortens a wait, given a random number in [0, 1), so that what failed
// together is not tried again together. It never lengthens one, so Max holds.
func (p Policy) Jittered(wait time.Duration, random float64) time.Duration {
	return wait - time.Duration(float64(wait)*p.Jitter*random)
}
