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
	l := &q.lanes[item.Class]
	if !l.inForce {
		q.push(l, item)
		return Queued
	}
	if l.policy.TTL > 0 && l.unswept == none {
		q.expire(now, l)
	}
	if l.rule != nil {
		if verdict := l.rule(now, item, l.waiting); verdict == Discard && l.kind == Hint {
			return q.turnAway(item, Sampled)
		} else if verdict != Keep {
			return q.turnAway(item, RefusedByPolicy)
		}
	}
	if l.policy.Use == Reject && l.full() {
		return q.turnAway(item, RefusedByPolicy)
	}
	if l.unswept != none {
		// It must not overtake the backlog, so it joins it. The sweep will get there.
		q.push(l, item)
		return Queued
	}
	if l.lossy() && q.absorb(now, l, item, 1) {
		return Absorbed
	}
	if l.full() {
		return q.turnAway(item, RefusedByPolicy)
	}
	if j := &q.journal; l.policy.Use == Durable && j.maxCommitting > 0 && j.committing >= j.maxCommitting {
		return q.turnAway(item, StoreRefused)
	}
	r, n := q.push(l, item)
	n.vetted = true
	switch l.policy.Use {
	case Coalesce:
		q.enter(l, r, n)
	case Durable:
		n.storage = committing
		q.journal.committing++
		if l.unwritten == none {
			l.unwritten = r
		}
		return Committing
	}
	return Queued
}

func (l *lane[K, V]) lossy() bool { return l.kind == Hint || l.policy.Use == Coalesce }

func (l *lane[K, V]) full() bool {
	return (l.policy.Limit > 0 || l.policy.Use == Reject) && l.waiting >= l.policy.Limit
}

func (q *Queue[K, V]) turnAway(item *Item[K, V], why Reason) Admission {
	q.declare(item, why)
	if why >= RefusedByPolicy {
		return Refused
	}
	return Absorbed
}

// expire sheds the stale hints at the front of a lane. Doing so on every offer
// bounds the lane even when nothing is being taken.
func (q *Queue[K, V]) expire(now time.Duration, l *lane[K, V]) {
	for l.head != none {
		if n := q.at(l.head); n.storage == committing || !l.expired(now, n.item.Due) {
			return
		}
		q.shed(l, l.head, Stale)
	}
}

// absorb applies the lossy policies to an item, new or from the backlog, that
// stands for some number of updates. It reports whether the item now needs no
// node of its own, in which case one loss has been declared.
func (q *Queue[K, V]) absorb(now time.Duration, l *lane[K, V], item *Item[K, V], updates uint32) bool {
	switch {
	case l.expired(now, item.Due):
		q.declare(item, Stale)
		return true
	case l.policy.Use == Sample && l.policy.KeepOneIn > 1:
		keep := l.sampled == 0
		l.sampled = (l.sampled + 1) % l.policy.KeepOneIn
		if !keep {
			q.declare(item, Sampled)
		}
		return !keep
	case l.policy.Use == Coalesce:
		return q.coalesce(l, item, updates)
	}
	return false
}

func (q *Queue[K, V]) coalesce(l *lane[K, V], item *Item[K, V], updates uint32) bool {
	r := q.find(&l.latest, item.Key)
	if r == none {
		h, _ := l.hands.get(item.Key)
		late := h.held && item.Seq < h.seq
		if late {
			q.declare(item, Stale)
		}
		return late
	}
	n := q.at(r)
	if item.Seq < n.item.Seq {
		q.declare(item, Stale)
		return true
	}
	q.declare(&n.item, Replaced)
	q.sizes += int64(item.Size) - int64(n.item.Size)
	n.item = *item
	n.updates = max(n.updates, n.updates+updates) // saturates
	if l.ranked() {
		q.rank(l, r)
	}
	return true
}
