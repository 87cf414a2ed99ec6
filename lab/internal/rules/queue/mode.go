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
	for i := range q.classes {
		c := &q.classes[i]
		if c.policy.Always {
			continue
		}
		c.inForce = controlled
		switch {
		case !controlled:
			for _, s := range c.ranking {
				*s.Position = 0
			}
			c.dropIndexes()
			c.unswept = none
		case c.storeAlways: // so the backlog is stored already
		case c.policy.Use == Durable:
			c.unwritten, c.backlogEnd = c.head, q.arrivals
			q.journal.gathered = q.journal.gathered || c.head != none
		case c.lossy():
			q.recallAside(c)
			c.unswept, c.backlogEnd = c.head, q.arrivals
		}
	}
}

// Sweep applies the policies to at most limit items of the backlog, and reports
// whether it has finished.
func (q *Queue[K, V]) Sweep(now time.Duration, limit int) bool {
	for i := range q.classes {
		for c := &q.classes[i]; c.unswept != none; limit-- {
			if limit <= 0 {
				return false
			}
			q.vet(now, c, c.unswept)
		}
	}
	q.tidy(now)
	return true
}

// vet applies a class's policy to one node of its backlog. The node was
// accepted, so it may be absorbed but never refused.
func (q *Queue[K, V]) vet(now time.Duration, c *classQueue[K, V], r ref) {
	n := q.at(r)
	// Sampling a survivor of an earlier spell again would keep one in n².
	spared := n.vetted && c.policy.Use != Coalesce && !c.expired(now, n.item.Due)
	unjudged := c.rule != nil && c.kind == Hint && !n.vetted && n.arrival <= c.backlogEnd
	switch {
	case unjudged && c.rule(&n.item, c.waiting) == Discard:
		q.shed(c, r, Sampled)
	case n.storage == inMemory && !spared && q.absorb(now, c, &n.item, n.updates):
		q.remove(c, r, n)
	default:
		n.vetted, c.unswept = true, n.next
		if c.policy.Use == Coalesce {
			q.enter(c, r, n)
		}
	}
}
