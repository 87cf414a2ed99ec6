package queue

// The ranking is a binary heap of a lane's nodes with the busiest on top. It is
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

// busiest returns the top node whose key is in no hand; the caller knows that
// there is one. A node that it passes over is ranked again when its key is freed.
func (q *Queue[K, V]) busiest(l *lane[K, V]) ref {
	for l.exclusive {
		top := q.at(l.ranking[0])
		if h, _ := l.hands.get(top.item.Key); !h.held {
			break
		}
		q.unrank(l, top)
	}
	return l.ranking[0]
}

// rank adds a node to the heap, or moves it after an update.
func (q *Queue[K, V]) rank(l *lane[K, V], r ref) {
	n := q.at(r)
	if n.slot == 0 {
		l.ranking = append(l.ranking, r)
		n.slot = int32(len(l.ranking))
	}
	q.sift(l, r, n.slot)
}

func (q *Queue[K, V]) unrank(l *lane[K, V], n *node[K, V]) {
	end := len(l.ranking) - 1
	last, hole := l.ranking[end], n.slot
	l.ranking, n.slot = l.ranking[:end], 0
	if int(hole) <= end {
		q.sift(l, last, hole)
	}
}

// sift moves a hole up or down the heap until r belongs in it. Slots count from 1.
func (q *Queue[K, V]) sift(l *lane[K, V], r ref, hole int32) {
	n := q.at(r)
	in := func(slot int32) *node[K, V] { return q.at(l.ranking[slot-1]) }
	fillFrom := func(slot int32) {
		in(slot).slot = hole
		l.ranking[hole-1], hole = l.ranking[slot-1], slot
	}
	for hole > 1 && busier(n, in(hole/2)) {
		fillFrom(hole / 2)
	}
	for size := int32(len(l.ranking)); hole <= size/2; {
		child := 2 * hole
		if child < size && busier(in(child+1), in(child)) {
			child++
		}
		if !busier(in(child), n) {
			break
		}
		fillFrom(child)
	}
	l.ranking[hole-1], n.slot = r, hole
}
