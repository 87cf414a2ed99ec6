package queue

// The ranking is a binary heap of a class's nodes with the busiest on top. It is
// written out because container/heap would allocate to box each ref.

func busier[K comparable, V any](a, b *node[K, V]) bool {
	switch {
	case a.updates != b.updates:
		return a.updates > b.updates
	case a.item.Due != b.item.Due:
		return a.item.Due > b.item.Due
	}
	return a.arrival > b.arrival
}

// busiest returns the top node whose key is not in flight; the caller knows that
// there is one. A node that it passes over is ranked again when its key is freed.
func (q *Queue[K, V]) busiest(c *classQueue[K, V]) ref {
	for c.exclusive {
		top := q.at(c.ranking[0])
		if k, _ := c.inFlight.get(top.item.Key); !k.held {
			break
		}
		q.unrank(c, top)
	}
	return c.ranking[0]
}

// rank adds a node to the heap, or moves it after an update.
func (q *Queue[K, V]) rank(c *classQueue[K, V], r ref) {
	n := q.at(r)
	if n.slot == 0 {
		c.ranking = append(c.ranking, r)
		n.slot = int32(len(c.ranking))
	}
	q.sift(c, r, n.slot)
}

func (q *Queue[K, V]) unrank(c *classQueue[K, V], n *node[K, V]) {
	end := len(c.ranking) - 1
	last, hole := c.ranking[end], n.slot
	c.ranking, n.slot = c.ranking[:end], 0
	if int(hole) <= end {
		q.sift(c, last, hole)
	}
}

// sift moves a hole up or down the heap until r belongs in it. Slots count from 1.
func (q *Queue[K, V]) sift(c *classQueue[K, V], r ref, hole int32) {
	n := q.at(r)
	in := func(slot int32) *node[K, V] { return q.at(c.ranking[slot-1]) }
	fillFrom := func(slot int32) {
		in(slot).slot = hole
		c.ranking[hole-1], hole = c.ranking[slot-1], slot
	}
	for hole > 1 && busier(n, in(hole/2)) {
		fillFrom(hole / 2)
	}
	for size := int32(len(c.ranking)); hole <= size/2; {
		child := 2 * hole
		if child < size && busier(in(child+1), in(child)) {
			child++
		}
		if !busier(in(child), n) {
			break
		}
		fillFrom(child)
	}
	c.ranking[hole-1], n.slot = r, hole
}
