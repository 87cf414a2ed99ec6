package queue

import "time"

// Controlled reports whether the queue is in controlled mode.
func (q *Queue[K, V]) Controlled() bool { return q.controlled }

// Switch changes the mode. It leaves the backlog to calls of Sweep, between which
// the caller can release a lock. A class is not served until it is swept.
func (q *Queue[K, V]) Switch(controlled bool) {
	if controlled == q.controlled {
		return
	}
	q.controlled = controlled
	for i := range q.lanes {
		l := &q.lanes[i]
		if l.policy.Always || !q.switched {
			continue
		}
		l.inForce = controlled
		switch {
		case !controlled:
			for _, r := range l.ranking {
				q.at(r).slot = 0
			}
			l.dropIndexes()
			l.unswept = none
		case l.policy.Use == Durable:
			l.unwritten, l.backlogEnd = l.head, q.arrivals
		case l.lossy():
			q.recallAside(l)
			l.unswept, l.backlogEnd = l.head, q.arrivals
		}
	}
}

// Sweep applies the policies to at most limit items of the backlog, and reports
// whether it has finished.
func (q *Queue[K, V]) Sweep(now time.Duration, limit int) bool {
	for i := range q.lanes {
		for l := &q.lanes[i]; l.unswept != none; limit-- {
			if limit <= 0 {
				return false
			}
			q.vet(now, l, l.unswept)
		}
	}
	q.tidy(now)
	return true
}

// vet applies a lane's policy to one node of its backlog. The node was
// accepted, so it may be absorbed but never refused.
func (q *Queue[K, V]) vet(now time.Duration, l *lane[K, V], r ref) {
	n := q.at(r)
	// Sampling a survivor of an earlier spell again would keep one in n².
	spared := n.vetted && l.policy.Use != Coalesce && !l.expired(now, n.item.Due)
	unjudged := l.rule != nil && l.kind == Hint && !n.vetted && n.arrival <= l.backlogEnd
	switch {
	case unjudged && l.rule(now, &n.item, l.waiting) == Discard:
		q.shed(l, r, Sampled)
	case n.storage == inMemory && !spared && q.absorb(now, l, &n.item, n.updates):
		q.remove(l, r, n)
	default:
		n.vetted, l.unswept = true, n.next
		if l.policy.Use == Coalesce {
			q.enter(l, r, n)
		}
	}
}
