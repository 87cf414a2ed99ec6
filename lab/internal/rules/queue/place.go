package queue

import "time"

// Place is Offer's short cut for an update of a coalesced key about which there is
// nothing else to decide. It gives the update its key's place in the line, or a new one
// at the back, and returns the item there, for the caller to set its Value at once.
// If it returns nil it has done nothing, and the update needs Offer.
//
// hash is Config.Hash of the key, which the caller can work out before it takes a lock.
func (q *Queue[K, V]) Place(class int, key K, hash uint32, seq uint64, due time.Duration, size int32) (item *Item[K, V], added bool) {
	c := &q.classes[class]
	if !c.coalescing() || c.unswept != none || c.rule != nil || c.policy.TTL > 0 || c.policy.Order != Oldest ||
		q.budgets != nil || q.bound != (Bound{}) {
		return nil, false
	}
	_, n := q.lookUp(&c.latest, key, hash)
	switch {
	case q.late(c, n, key, seq):
		return nil, false
	case n != nil:
		q.supersede(n, size, 1)
	case c.full():
		return nil, false
	default:
		var r ref
		r, n = q.grow(c, due, size)
		n.item.Key, n.item.Class, n.vetted, added = key, uint16(class), true, true
		q.index(&c.latest, r, n, hash)
	}
	n.item.Seq, n.item.Due, n.item.Size = seq, due, size
	return &n.item, added
}
