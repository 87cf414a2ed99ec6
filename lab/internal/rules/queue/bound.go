package queue

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Bound limits what a queue holds, in any mode: the items that wait, and those
// in flight until they are Done. A limit of zero is none.
type Bound struct {
	Bytes    int64 // the sum of the items' sizes
	Items    int
	WhenFull WhenFull
}

// WhenFull is what becomes of an item that the bound has no room for.
type WhenFull uint8

// The choices. Whichever it is, an Offer that finds no room is refused as Full.
const (
	RefuseNew  WhenFull = iota
	Wait                // the caller holds the item back for as long as MustWait says
	ShedOldest          // the oldest hints are Evicted, if that makes enough room
)

// SetBound replaces the bound. What the queue already holds stays.
func (q *Queue[K, V]) SetBound(b Bound) error {
	switch {
	case b.Bytes < 0 || b.Items < 0:
		return errors.New("a bound cannot be negative")
	case b.WhenFull > ShedOldest:
		return fmt.Errorf("there is no choice %d for when it is full", b.WhenFull)
	case b.WhenFull != RefuseNew && b.Bytes == 0 && b.Items == 0:
		return errors.New("a choice for when it is full needs a bound")
	}
	q.bound = b
	return nil
}

// MustWait reports whether the item that Draft returned should be held back. One
// that would take no room need not be, nor one that can never fit. If it reports
// true, it empties the draft.
func (q *Queue[K, V]) MustWait(now time.Duration) bool {
	if q.bound.WhenFull != Wait || q.bound.Bytes > 0 && int64(q.offered.Size) > q.bound.Bytes {
		return false
	}
	if lack, _ := q.lack(now, &q.offered); !lack.some() {
		return false
	}
	q.offered = Item[K, V]{}
	return true
}

// room is an amount of what a bound limits.
type room struct {
	bytes int64
	items int
}

func (r room) some() bool { return r.bytes > 0 || r.items > 0 }

func (r *room) add(size int32)    { r.bytes, r.items = r.bytes+int64(size), r.items+1 }
func (r *room) deduct(size int32) { r.bytes, r.items = r.bytes-int64(size), r.items-1 }

// need returns the room that admitting an item would take, and the node that it would replace.
func (q *Queue[K, V]) need(now time.Duration, item *Item[K, V]) (_ room, replaced ref) {
	c := &q.classes[item.Class]
	whole := room{int64(item.Size), 1}
	if !c.inForce || c.unswept != none {
		return whole, none
	}
	var n *node[K, V]
	if c.policy.Use == Coalesce {
		replaced, n = q.find(&c.latest, item.Key)
	}
	switch {
	case c.expired(now, item.Due), c.sampled != 0, c.policy.Use == Coalesce && q.late(c, n, item.Key, item.Seq):
		return room{}, none
	case replaced != none:
		return room{bytes: int64(item.Size) - int64(n.item.Size)}, replaced
	case c.full(), q.storeBehind(c):
		return room{}, none
	}
	return whole, none
}

// lack returns how much more room an item needs, once stale hints have given up theirs.
func (q *Queue[K, V]) lack(now time.Duration, item *Item[K, V]) (lack room, replaced ref) {
	for i := range q.classes {
		q.expire(now, &q.classes[i])
	}
	need, replaced := q.need(now, item)
	if q.bound.Bytes > 0 && need.bytes > 0 {
		lack.bytes = q.sizes + q.inFlight.bytes + need.bytes - q.bound.Bytes
	}
	if q.bound.Items > 0 && need.items > 0 {
		lack.items = q.waiting + q.inFlight.items + need.items - q.bound.Items
	}
	return lack, replaced
}

// fits reports whether the bound admits an item. It evicts either enough hints or none.
func (q *Queue[K, V]) fits(now time.Duration, item *Item[K, V]) bool {
	lack, spared := q.lack(now, item)
	if !lack.some() || q.bound.WhenFull != ShedOldest {
		return !lack.some()
	}
	next, victims := make([]ref, 0, 8), make([]ref, 0, 8) // on the stack, as a rule
	for i := range q.classes {
		if c := &q.classes[i]; c.kind == Hint && c.head != none {
			next = append(next, c.head)
		}
	}
	for lack.some() && len(next) > 0 {
		r := slices.MinFunc(next, q.byArrival)
		n, i := q.at(r), slices.Index(next, r)
		if next[i] = n.next; n.next == none {
			next = slices.Delete(next, i, i+1)
		}
		if r != spared && n.storage != committing {
			victims = append(victims, r)
			lack.deduct(n.item.Size)
		}
	}
	if lack.some() {
		return false
	}
	for _, r := range victims {
		q.shed(&q.classes[q.at(r).item.Class], r, Evicted)
	}
	return true
}
