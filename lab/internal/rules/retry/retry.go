// Package retry decides whether a failed handling is tried again, and how soon.
package retry

import (
	"math"
	"time"
)

// Policy is the rule for one subscriber.
type Policy struct {
	Attempts int // the first included
	Backoff  time.Duration
	Doubling bool // each wait is twice the last
}

// Allows reports whether another attempt may follow so many.
func (p Policy) Allows(attempts int) bool { return attempts < p.Attempts }

// Wait returns the pause that follows a failed attempt, counting from 1.
func (p Policy) Wait(attempt int) time.Duration {
	if !p.Doubling || p.Backoff == 0 {
		return p.Backoff
	}
	const longest = math.MaxInt64 / 2 // leaves room to add the present time
	if p.Backoff > longest>>(attempt-1) {
		return longest
	}
	return p.Backoff << (attempt - 1)
}
