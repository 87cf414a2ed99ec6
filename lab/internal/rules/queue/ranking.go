package queue

import "time"

// The ranking is a heap of a class's nodes with the busiest on top. Its entries repeat
// what they are ordered by, and four children fill a cache line, so that sifting
// through many keys reads none of their nodes.
const children = 4

type standing struct {
	due     time.Duration
	updates uint32
	node    ref
}

func (q *Queue[K, V]) busier(a, b standing) bool {
	switch {
	case a.updates != b.updates:
		return a.updates > b.updates
	case a.due != b.due:
		return a.due > b.due
	}
	return q.at(a.node).arrival > q.at(b.node).arrival
}

// busiest returns the top node whose key is not in flight; the caller knows that
// there is one. A node that it passes over is ranked again when its key is freed.
func (q *Queue[K, V]) busiest(c *classQueue[K, V]) ref {
	for c.exclusive {
		top := q.at(c.ranking[0].node)
		if !c.inFlight.get(top.item.Key).held {
			break
		}
		q.unrank(c, top)
	}
	return c.ranking[0].node
}

// rank adds a node to the heap, or moves it after an update.
func (q *Queue[K, V]) rank(c *classQueue[K, V], r ref, n *node[K, V]) {
	if n.slot == 0 {
		c.ranking = append(c.ranking, standing{})
		n.slot = int32(len(c.ranking))
	}
	q.sift(c.ranking, int(n.slot-1), standing{n.item.Due, n.updates, r})
}

func (q *Queue[K, V]) unrank(c *classQueue[K, V], n *node[K, V]) {
	end := len(c.ranking) - 1
	last, hole := c.ranking[end], int(n.slot-1)
	c.ranking, n.slot = c.ranking[:end], 0
	if hole < end {
		q.sift(c.ranking, hole, last)
	}
}

// sift moves a hole up or down the heap until s belongs in it.
func (q *Queue[K, V]) sift(heap []standing, hole int, s standing) {
	start := hole
	for hole > 0 && q.busier(s, heap[(hole-1)/children]) {
		q.seat(heap, hole, heap[(hole-1)/children])
		hole = (hole - 1) / children
	}
	for first := children*hole + 1; hole >= start && first < len(heap); first = children*hole + 1 {
		top := first
		for child := first + 1; child < min(first+children, len(heap)); child++ {
			if q.busier(heap[child], heap[top]) {
				top = child
			}
		}
		if !q.busier(heap[top], s) {
			break
		}
		q.seat(heap, hole, heap[top])
		hole = top
	}
	q.seat(heap, hole, s)
}

func (q *Queue[K, V]) seat(heap []standing, i int, s standing) {
	heap[i], q.at(s.node).slot = s, int32(i+1)
}
