package queue

import (
	"iter"
	"slices"
	"time"
)

// classQueue is the waiting items of one class, linked in order of arrival.
type classQueue[K comparable, V any] struct {
	kind      Kind
	inForce   bool // the policy applies now
	exclusive bool // a key in flight holds back that key's next item

	storeAlways bool // it is stored even while the policy does not apply

	policy Policy
	rule   Rule[K, V]

	waiting    int
	head, tail ref

	// Cursors. Each moves on when its node leaves.
	front     ref // the first node that has not been set aside
	unswept   ref // the first node of a backlog that the policy has yet to see
	unwritten ref // the first node that NextWrite has yet to see

	backlogEnd uint64 // the last arrival before the policy came into force
	sampled    int    // hints seen since the last one that was kept

	inFlight inFlightKeys[K]
	freed    []ref // nodes set aside whose turn has come, in order of arrival

	latest  index   // while coalescing
	ranking ranking // while coalescing by Busiest
}

func (c *classQueue[K, V]) coalescing() bool { return c.inForce && c.policy.Use == Coalesce }
func (c *classQueue[K, V]) ranked() bool     { return c.coalescing() && c.policy.Order == Busiest }

func (c *classQueue[K, V]) holdsKeys() bool {
	return c.exclusive || c.policy.Use == Coalesce && c.kind == State
}

func (c *classQueue[K, V]) expired(now, due time.Duration) bool {
	return c.inForce && c.policy.TTL > 0 && now-due > c.policy.TTL
}

func (c *classQueue[K, V]) dropIndexes() { c.latest, c.ranking = index{}, nil }

// push adds an item at the back of its class.
func (q *Queue[K, V]) push(c *classQueue[K, V], item *Item[K, V]) (ref, *node[K, V]) {
	r, n := q.grow(c, item.Due, item.Size)
	n.item = *item
	return r, n
}

// grow adds a node at the back of a class, for the caller to give it its item.
func (q *Queue[K, V]) grow(c *classQueue[K, V], due time.Duration, size int32) (ref, *node[K, V]) {
	r, n := q.alloc()
	n.since, n.updates = due, 1
	q.link(c, r, n)
	c.waiting++
	q.waiting++
	q.sizes += int64(size)
	return r, n
}

// link makes a node the latest arrival.
func (q *Queue[K, V]) link(c *classQueue[K, V], r ref, n *node[K, V]) {
	q.arrivals++
	n.arrival, n.prev, n.next = q.arrivals, c.tail, none
	if c.tail == none {
		c.head = r
	} else {
		q.at(c.tail).next = r
	}
	c.tail = r
	if c.front == none {
		c.front = r
	}
}

// Prepend puts items that were accepted elsewhere before all that waits, and
// after all that is in flight. No policy judges them. Nothing may have been taken
// since the queue was last empty.
func (q *Queue[K, V]) Prepend(items iter.Seq[*Item[K, V]]) {
	var later []ref
	for i := range q.classes {
		c := &q.classes[i]
		for r := c.head; r != none; r = q.at(r).next {
			later = append(later, r)
		}
		c.head, c.tail, c.front = none, none, none
	}
	slices.SortFunc(later, q.byArrival)
	for item := range items {
		q.push(&q.classes[item.Class], item)
	}
	for _, r := range later {
		n := q.at(r)
		q.link(&q.classes[n.item.Class], r, n)
	}
}

// remove takes a node out of its class and of everything that refers to it.
func (q *Queue[K, V]) remove(c *classQueue[K, V], r ref, n *node[K, V]) {
	if n.aside {
		q.leaveAside(c, r, n)
	}
	if c.latest.keys > 0 {
		q.withdraw(&c.latest, r, n)
	}
	if n.slot != 0 {
		if c.policy.Use == Durable {
			q.journal.nodes[n.slot-1] = none
		} else {
			c.ranking.Remove(n.slot)
		}
	}
	if c.front == r {
		c.front = n.next
	}
	if c.unswept == r {
		c.unswept = n.next
	}
	if c.unwritten == r {
		c.unwritten = n.next
	}
	if n.prev == none {
		c.head = n.next
	} else {
		q.at(n.prev).next = n.next
	}
	if n.next == none {
		c.tail = n.prev
	} else {
		q.at(n.next).prev = n.prev
	}
	c.waiting--
	q.waiting--
	q.sizes -= int64(n.item.Size)
	q.release(r, n)
}

// shed removes a waiting node and declares its loss.
func (q *Queue[K, V]) shed(c *classQueue[K, V], r ref, why Reason) {
	n := q.at(r)
	q.declare(&n.item, why)
	if n.storage != inMemory && n.storage != committing {
		q.journal.forget(&n.item)
	}
	q.remove(c, r, n)
}

func (q *Queue[K, V]) declare(item *Item[K, V], why Reason) {
	if q.onShed != nil {
		q.onShed(item, why)
	}
}

// candidate returns the node that a class would serve now, or none.
func (q *Queue[K, V]) candidate(now time.Duration, c *classQueue[K, V]) ref {
	if c.unswept != none {
		return none
	}
	for {
		r := c.front
		if c.exclusive {
			r = q.firstFree(c)
		}
		if r == none || q.at(r).storage == committing {
			return none
		}
		if c.ranked() && (c.policy.MaxWait == 0 || now-q.at(r).since <= c.policy.MaxWait) {
			r = q.busiest(c)
		}
		if !c.expired(now, q.at(r).item.Due) {
			return r
		}
		q.shed(c, r, Stale)
	}
}
