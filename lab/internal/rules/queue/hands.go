package queue

import "slices"

// hand records a state key that is being handled, or that has nodes set aside.
// Setting a node aside lets other keys pass it, and costs the same however
// long the key is held.
type hand struct {
	seq         uint64
	held        bool
	first, last ref // the nodes set aside, linked by node.follower
}

// fewHands is as many keys as are quicker to compare than to hash.
const fewHands = 8

// hands maps keys to hands. The first few live outside the map, so a small crew
// never pays for hashing.
type hands[K comparable] struct {
	keys   []K
	few    [fewHands]hand // as keys
	others map[K]hand
}

func (h *hands[K]) get(key K) (hand, bool) {
	if i := slices.Index(h.keys, key); i >= 0 {
		return h.few[i], true
	}
	if len(h.others) == 0 {
		return hand{}, false
	}
	found, ok := h.others[key]
	return found, ok
}

// set records a hand, or forgets its key if there is nothing to remember.
func (h *hands[K]) set(key K, to hand) {
	keep := to.held || to.first != none
	switch i, last := slices.Index(h.keys, key), len(h.keys)-1; {
	case i >= 0 && keep:
		h.few[i] = to
	case i >= 0:
		h.keys[i], h.few[i], h.keys = h.keys[last], h.few[last], h.keys[:last]
	case !keep:
		delete(h.others, key)
	case len(h.keys) < fewHands && len(h.others) == 0:
		h.few[last+1], h.keys = to, append(h.keys, key)
	default:
		if h.others == nil {
			h.others = map[K]hand{}
		}
		h.others[key] = to
	}
}

func (h *hands[K]) hold(key K, seq uint64) {
	to, _ := h.get(key)
	to.held, to.seq = true, seq
	h.set(key, to)
}

// firstFree returns the earliest node whose key is in no hand.
func (q *Queue[K, V]) firstFree(l *lane[K, V]) ref {
	if len(l.freed) > 0 {
		return l.freed[0]
	}
	for l.front != none {
		r, n := l.front, q.at(l.front)
		h, _ := l.hands.get(n.item.Key)
		if !h.held || n.storage == committing {
			return r
		}
		if h.first == none {
			h.first = r
		} else {
			q.at(h.last).follower = r
		}
		h.last, n.aside, l.front = r, true, n.next
		l.hands.set(n.item.Key, h)
	}
	return none
}

// free takes a key out of hand.
func (q *Queue[K, V]) free(l *lane[K, V], key K) {
	h, _ := l.hands.get(key)
	h.held = false
	q.passOn(l, key, h)
	if l.exclusive && l.ranked() {
		if r := q.find(&l.latest, key); r != none {
			q.rank(l, r)
		}
	}
}

// leaveAside forgets a node that was set aside. It is always its key's first.
func (q *Queue[K, V]) leaveAside(l *lane[K, V], r ref, n *node[K, V]) {
	if i := slices.Index(l.freed, r); i >= 0 {
		l.freed = slices.Delete(l.freed, i, i+1)
	}
	h, _ := l.hands.get(n.item.Key)
	h.first = n.follower
	q.passOn(l, n.item.Key, h)
}

// passOn records a hand and, unless it is held, gives its next node a turn.
func (q *Queue[K, V]) passOn(l *lane[K, V], key K, h hand) {
	l.hands.set(key, h)
	if h.held || h.first == none {
		return
	}
	i := len(l.freed)
	for i > 0 && q.at(l.freed[i-1]).arrival > q.at(h.first).arrival {
		i--
	}
	l.freed = slices.Insert(l.freed, i, h.first)
}

// recallAside undoes all setting aside, so that any node may be removed.
func (q *Queue[K, V]) recallAside(l *lane[K, V]) {
	for r := l.head; r != l.front; r = q.at(r).next {
		n := q.at(r)
		h, _ := l.hands.get(n.item.Key)
		h.first, n.follower, n.aside = none, none, false
		l.hands.set(n.item.Key, h)
	}
	l.front, l.freed = l.head, nil
}
