package queue

import "time"

// lane is the waiting items of one class, linked in order of arrival.
type lane[K comparable, V any] struct {
	kind      Kind
	inForce   bool // the policy applies now
	exclusive bool // a key in hand holds back that key's next item
	policy    Policy
	rule      Rule[K, V]

	waiting    int
	head, tail ref

	// Cursors. Each moves on when its node leaves.
	front     ref // the first node that has not been set aside
	unswept   ref // the first node of a backlog that the policy has yet to see
	unwritten ref // the first node that NextWrite has yet to see

	backlogEnd uint64 // the last arrival before the policy came into force
	sampled    int    // hints seen since the last one that was kept

	hands hands[K]
	freed []ref // nodes set aside whose turn has come, in order of arrival

	latest  index // while coalescing
	ranking []ref // while coalescing by Busiest: a heap
}

func (l *lane[K, V]) coalescing() bool { return l.inForce && l.policy.Use == Coalesce }
func (l *lane[K, V]) ranked() bool     { return l.coalescing() && l.policy.Order == Busiest }

func (l *lane[K, V]) expired(now, due time.Duration) bool {
	return l.inForce && l.policy.TTL > 0 && now-due > l.policy.TTL
}

func (l *lane[K, V]) dropIndexes() { l.latest, l.ranking = index{}, nil }

// push adds an item at the back of its lane.
func (q *Queue[K, V]) push(l *lane[K, V], item *Item[K, V]) (ref, *node[K, V]) {
	r, n := q.alloc()
	q.arrivals++
	n.item = *item
	n.arrival, n.since, n.updates = q.arrivals, item.Due, 1
	n.prev, n.next = l.tail, none
	if l.tail == none {
		l.head = r
	} else {
		q.at(l.tail).next = r
	}
	l.tail = r
	if l.front == none {
		l.front = r
	}
	l.waiting++
	q.waiting++
	q.sizes += int64(item.Size)
	return r, n
}

// remove takes a node out of its lane and of everything that refers to it.
func (q *Queue[K, V]) remove(l *lane[K, V], r ref, n *node[K, V]) {
	if n.aside {
		q.leaveAside(l, r, n)
	}
	if l.latest.keys > 0 {
		q.withdraw(&l.latest, r, n)
	}
	if n.slot != 0 {
		if l.policy.Use == Durable {
			q.journal.nodes[n.slot-1] = none
		} else {
			q.unrank(l, n)
		}
	}
	if l.front == r {
		l.front = n.next
	}
	if l.unswept == r {
		l.unswept = n.next
	}
	if l.unwritten == r {
		l.unwritten = n.next
	}
	if n.prev == none {
		l.head = n.next
	} else {
		q.at(n.prev).next = n.next
	}
	if n.next == none {
		l.tail = n.prev
	} else {
		q.at(n.next).prev = n.prev
	}
	l.waiting--
	q.waiting--
	q.sizes -= int64(n.item.Size)
	q.release(r, n)
}

// shed removes a waiting node and declares its loss.
func (q *Queue[K, V]) shed(l *lane[K, V], r ref, why Reason) {
	n := q.at(r)
	q.declare(&n.item, why)
	if n.storage != inMemory && n.storage != committing {
		q.journal.forget(&n.item)
	}
	q.remove(l, r, n)
}

func (q *Queue[K, V]) declare(item *Item[K, V], why Reason) {
	if q.onShed != nil {
		q.onShed(item, why)
	}
}

// candidate returns the node that a lane would serve now, or none.
func (q *Queue[K, V]) candidate(now time.Duration, l *lane[K, V]) ref {
	if l.unswept != none {
		return none
	}
	for {
		r := l.front
		if l.exclusive {
			r = q.firstFree(l)
		}
		if r == none || q.at(r).storage == committing {
			return none
		}
		if l.ranked() && (l.policy.MaxWait == 0 || now-q.at(r).since <= l.policy.MaxWait) {
			r = q.busiest(l)
		}
		if !l.expired(now, q.at(r).item.Due) {
			return r
		}
		q.shed(l, r, Stale)
	}
}
