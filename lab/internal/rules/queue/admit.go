package queue

import "time"

// Draft returns an empty item to fill in for Offer, so that it is copied only once.
func (q *Queue[K, V]) Draft() *Item[K, V] { return &q.offered }

// Offer applies the tenant's budget and the class's policy to the item that Draft returned.
func (q *Queue[K, V]) Offer(now time.Duration) Admission {
	item := &q.offered
	admission := Refused
	switch {
	case q.budgets == nil:
		admission = q.admit(now, item)
	case q.budgets.allows(now, item.Tenant, q.waiting):
		if admission = q.admit(now, item); admission != Refused {
			q.budgets.spend(now, item.Tenant)
		}
	default:
		q.declare(item, OverBudget)
	}
	*item = Item[K, V]{}
	return admission
}

func (q *Queue[K, V]) admit(now time.Duration, item *Item[K, V]) Admission {
	c := &q.classes[item.Class]
	q.expire(now, c)
	if c.inForce && c.rule != nil {
		if verdict := c.rule(item, c.waiting); verdict == Discard && c.kind == Hint {
			return q.turnAway(item, Sampled)
		} else if verdict != Keep {
			return q.turnAway(item, RefusedByPolicy)
		}
	}
	switch {
	case c.inForce && c.policy.Use == Reject && c.full():
		return q.turnAway(item, RefusedByPolicy)
	case q.bound != Bound{} && !q.fits(now, item):
		return q.turnAway(item, Full)
	case !c.inForce && c.storeAlways: // only the store judges it
	case !c.inForce, c.unswept != none: // it must not overtake a backlog, and the sweep will get to it
		q.push(c, item)
		return Queued
	case c.lossy() && q.absorb(now, c, item, 1):
		return Absorbed
	case c.full():
		return q.turnAway(item, RefusedByPolicy)
	}
	if q.storeBehind(c) {
		return q.turnAway(item, StoreRefused)
	}
	r, n := q.push(c, item)
	n.vetted = true
	switch c.policy.Use {
	case Coalesce:
		q.enter(c, r, n)
	case Durable:
		n.storage = committing
		q.journal.committing, q.journal.gathered = q.journal.committing+1, true
		if c.unwritten == none {
			c.unwritten = r
		}
		return Committing
	}
	return Queued
}

func (c *classQueue[K, V]) lossy() bool { return c.kind == Hint || c.policy.Use == Coalesce }

func (c *classQueue[K, V]) full() bool {
	return (c.policy.Limit > 0 || c.policy.Use == Reject) && c.waiting >= c.policy.Limit
}

func (q *Queue[K, V]) storeBehind(c *classQueue[K, V]) bool {
	j := &q.journal
	return c.policy.Use == Durable && j.maxCommitting > 0 && j.committing >= j.maxCommitting
}

func (q *Queue[K, V]) turnAway(item *Item[K, V], why Reason) Admission {
	q.declare(item, why)
	if why.Rejects() {
		return Refused
	}
	return Absorbed
}

// expire sheds the stale hints at the front of a class. Doing so on every offer
// bounds the class even when nothing is being taken.
func (q *Queue[K, V]) expire(now time.Duration, c *classQueue[K, V]) {
	for c.policy.TTL > 0 && c.unswept == none && c.head != none {
		if n := q.at(c.head); n.storage == committing || !c.expired(now, n.item.Due) {
			return
		}
		q.shed(c, c.head, Stale)
	}
}

// absorb applies the lossy policies to an item, new or from the backlog, that
// stands for some number of updates. It reports whether the item now needs no
// node of its own, in which case one loss has been declared.
func (q *Queue[K, V]) absorb(now time.Duration, c *classQueue[K, V], item *Item[K, V], updates uint32) bool {
	switch {
	case c.expired(now, item.Due):
		q.declare(item, Stale)
		return true
	case c.policy.Use == Sample && c.policy.KeepOneIn > 1:
		keep := c.sampled == 0
		c.sampled = (c.sampled + 1) % c.policy.KeepOneIn
		if !keep {
			q.declare(item, Sampled)
		}
		return !keep
	case c.policy.Use == Coalesce:
		return q.coalesce(c, item, updates)
	}
	return false
}

// late reports whether an update comes after a newer value of its key, which waits
// in node n or, if there is none, is in flight.
func (q *Queue[K, V]) late(c *classQueue[K, V], n *node[K, V], key K, seq uint64) bool {
	if n != nil {
		return seq < n.item.Seq
	}
	k := c.inFlight.get(key)
	return k.held && seq < k.seq
}

func (q *Queue[K, V]) coalesce(c *classQueue[K, V], item *Item[K, V], updates uint32) bool {
	r, n := q.find(&c.latest, item.Key)
	if q.late(c, n, item.Key, item.Seq) {
		q.declare(item, Stale)
		return true
	}
	if r == none {
		return false
	}
	q.supersede(n, item.Size, updates)
	n.item = *item
	if c.ranked() {
		q.rank(c, r, n)
	}
	return true
}

// supersede sheds a node's item, for the caller to put a newer one in its place.
func (q *Queue[K, V]) supersede(n *node[K, V], size int32, updates uint32) {
	q.declare(&n.item, Replaced)
	q.sizes += int64(size) - int64(n.item.Size)
	n.updates = max(n.updates, n.updates+updates) // saturates
}
