package queue

import "slices"

// keyState records a key that is in flight, or that has nodes set aside.
// Setting a node aside lets other keys pass it, and costs the same however
// long the key is held.
type keyState struct {
	seq         uint64
	held        bool
	first, last ref // the nodes set aside, linked by node.follower
}

// fewKeys is as many keys as are quicker to compare than to hash.
const fewKeys = 8

// inFlightKeys holds the state of each such key. The first few live outside the
// map, so a small pool of workers never pays for hashing.
type inFlightKeys[K comparable] struct {
	few    []inFlightKey[K]
	others map[K]keyState
}

type inFlightKey[K comparable] struct {
	key   K
	state keyState
}

func (f *inFlightKeys[K]) index(key K) int {
	for i := range f.few {
		if f.few[i].key == key {
			return i
		}
	}
	return -1
}

func (f *inFlightKeys[K]) get(key K) keyState {
	if i := f.index(key); i >= 0 {
		return f.few[i].state
	}
	if len(f.others) == 0 {
		return keyState{}
	}
	return f.others[key]
}

// set records a state, or forgets its key if there is nothing to remember.
func (f *inFlightKeys[K]) set(key K, to keyState) {
	keep := to.held || to.first != none
	switch i, last := f.index(key), len(f.few)-1; {
	case i >= 0 && keep:
		f.few[i].state = to
	case i >= 0:
		f.few[i], f.few = f.few[last], f.few[:last]
	case !keep:
		delete(f.others, key)
	case len(f.few) < fewKeys && len(f.others) == 0:
		f.few = append(f.few, inFlightKey[K]{key, to})
	default:
		if f.others == nil {
			f.others = map[K]keyState{}
		}
		f.others[key] = to
	}
}

func (f *inFlightKeys[K]) hold(key K, seq uint64) {
	to := f.get(key)
	to.held, to.seq = true, seq
	f.set(key, to)
}

// drop forgets one of the few keys, if nothing is set aside for it.
func (f *inFlightKeys[K]) drop(key K) bool {
	i, last := f.index(key), len(f.few)-1
	if i < 0 || f.few[i].state.first != none {
		return false
	}
	f.few[i], f.few = f.few[last], f.few[:last]
	return true
}

// firstFree returns the earliest node whose key is not in flight.
func (q *Queue[K, V]) firstFree(c *classQueue[K, V]) ref {
	if len(c.freed) > 0 {
		return c.freed[0]
	}
	for c.front != none {
		r, n := c.front, q.at(c.front)
		k := c.inFlight.get(n.item.Key)
		if !k.held || n.storage == committing {
			return r
		}
		if k.first == none {
			k.first = r
		} else {
			q.at(k.last).follower = r
		}
		k.last, n.aside, c.front = r, true, n.next
		c.inFlight.set(n.item.Key, k)
	}
	return none
}

// free ends a key's time in flight.
func (q *Queue[K, V]) free(c *classQueue[K, V], key K) {
	if !c.inFlight.drop(key) {
		k := c.inFlight.get(key)
		k.held = false
		q.passOn(c, key, k)
	}
	if c.exclusive && c.ranked() {
		if r, n := q.find(&c.latest, key); r != none {
			q.rank(c, r, n)
		}
	}
}

// leaveAside forgets a node that was set aside. It is always its key's first.
func (q *Queue[K, V]) leaveAside(c *classQueue[K, V], r ref, n *node[K, V]) {
	if i := slices.Index(c.freed, r); i >= 0 {
		c.freed = slices.Delete(c.freed, i, i+1)
	}
	k := c.inFlight.get(n.item.Key)
	k.first = n.follower
	q.passOn(c, n.item.Key, k)
}

// passOn records a key's state and, unless it is held, gives its next node a turn.
func (q *Queue[K, V]) passOn(c *classQueue[K, V], key K, k keyState) {
	c.inFlight.set(key, k)
	if k.held || k.first == none {
		return
	}
	i := len(c.freed)
	for i > 0 && q.at(c.freed[i-1]).arrival > q.at(k.first).arrival {
		i--
	}
	c.freed = slices.Insert(c.freed, i, k.first)
}

// recallAside undoes all setting aside, so that any node may be removed.
func (q *Queue[K, V]) recallAside(c *classQueue[K, V]) {
	for r := c.head; r != c.front; r = q.at(r).next {
		n := q.at(r)
		k := c.inFlight.get(n.item.Key)
		k.first, n.follower, n.aside = none, none, false
		c.inFlight.set(n.item.Key, k)
	}
	c.front, c.freed = c.head, nil
}
