package queue

import "hash/maphash"

// index finds the one node of each key in a class that is coalescing. It chains
// the nodes themselves. Keys come and go with every item served, and a Go map
// would hash each again to delete it and leave a tombstone behind.
type index struct {
	buckets []ref // a power of two
	keys    int
}

const fewBuckets = 16

// seed differs from run to run, which changes no result: nothing depends on the order of buckets.
var seed = maphash.MakeSeed()

func hashOf[K comparable](key K) uint32 { return uint32(maphash.Comparable(seed, key)) }

// HashString is a Config.Hash for keys that are text.
func HashString(key string) uint32 { return uint32(maphash.Comparable(seed, key)) }

func (x *index) bucket(hash uint32) *ref { return &x.buckets[hash&uint32(len(x.buckets)-1)] }

// find returns the node of a key, or none.
func (q *Queue[K, V]) find(x *index, key K) (ref, *node[K, V]) { return q.lookUp(x, key, q.hash(key)) }

func (q *Queue[K, V]) lookUp(x *index, key K, hash uint32) (ref, *node[K, V]) {
	if x.keys == 0 {
		return none, nil
	}
	for r := *x.bucket(hash); r != none; {
		n := q.at(r)
		if n.hash == hash && n.item.Key == key {
			return r, n
		}
		r = n.chain
	}
	return none, nil
}

// enter makes a node the one that later updates of its key replace.
func (q *Queue[K, V]) enter(c *classQueue[K, V], r ref, n *node[K, V]) {
	q.index(&c.latest, r, n, q.hash(n.item.Key))
	if c.ranked() {
		q.rank(c, r, n)
	}
}

func (q *Queue[K, V]) index(x *index, r ref, n *node[K, V], hash uint32) {
	if x.keys++; 2*x.keys > len(x.buckets) {
		q.rehash(x)
	}
	first := x.bucket(hash)
	n.hash, n.chain, *first = hash, *first, r
}

func (q *Queue[K, V]) rehash(x *index) {
	old := x.buckets
	x.buckets = make([]ref, max(fewBuckets, 2*len(old)))
	for _, r := range old {
		for r != none {
			n := q.at(r)
			first := x.bucket(n.hash)
			r, n.chain, *first = n.chain, *first, r
		}
	}
}

// withdraw takes a node out of the index, if it is there.
func (q *Queue[K, V]) withdraw(x *index, r ref, n *node[K, V]) {
	for link := x.bucket(n.hash); *link != none; link = &q.at(*link).chain {
		if *link == r {
			*link = n.chain
			x.keys--
			return
		}
	}
}
