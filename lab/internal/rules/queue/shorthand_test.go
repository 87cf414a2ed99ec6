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

// Wrote answers NextWrite: the first synced items of Put are stored, and removed
// says whether all of Remove is gone. Of the other items, new ones are refused
// and those of the backlog stay queued in memory.
func (q *Queue[K, V]) Wrote(now time.Duration, synced int, removed bool) {
	q.WrotePuts(now, func(i int) Fate {
		if i < synced {
			return Synced
		}
		return NotStored
	})
	q.WroteRemovals(removed)
}
