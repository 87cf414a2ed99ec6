package queue

import (
	"math"
	"time"
)

// These pass by value what the package's callers, for speed, fill in place.

func (q *Queue[K, V]) offer(now time.Duration, item Item[K, V]) Admission {
	*q.Draft() = item
	return q.Offer(now)
}

func (q *Queue[K, V]) take(now time.Duration) (ticket Ticket[K, V], ok bool) {
	ok = q.Take(now, &ticket)
	return ticket, ok
}

func (q *Queue[K, V]) done(ticket Ticket[K, V]) { q.Done(&ticket) }

func (q *Queue[K, V]) setControlled(now time.Duration, controlled bool) {
	q.Switch(controlled)
	q.Sweep(now, math.MaxInt)
}
