// Package minheap is a priority queue that does not allocate for each item, as one
// behind container/heap would.
package minheap

import "math/bits"

// Key is a time or a count, which is never negative.
type Key interface{ ~int64 | ~uint64 }

// Heap gives back first the item with the least key. The zero value is empty.
type Heap[K Key, V any] []Item[K, V]

// Item is a value with its key.
type Item[K Key, V any] struct {
	Key   K
	Tie   uint64 // orders items of one key
	Value V

	// Position may be nil. The heap keeps in it where the item is, from 1, and zero once it is out.
	Position *int32
}

// ahead is 1 if a comes before b, and otherwise 0. Subtracting needs no branch, which could not be predicted.
func (a *Item[K, V]) ahead(b *Item[K, V]) int {
	_, borrow := bits.Sub64(a.Tie, b.Tie, 0)
	_, borrow = bits.Sub64(uint64(a.Key), uint64(b.Key), borrow)
	return int(borrow)
}

// Push adds an item.
func (h *Heap[K, V]) Push(key K, value V) { h.Set(Item[K, V]{Key: key, Value: value}) }

// Set adds an item, or replaces the one at its Position.
func (h *Heap[K, V]) Set(item Item[K, V]) {
	if item.Position != nil && *item.Position > 0 {
		h.place(int(*item.Position)-1, &item)
		return
	}
	*h = append(*h, item)
	h.place(len(*h)-1, &item)
}

// Pop removes the first item of a heap that has one.
func (h *Heap[K, V]) Pop() V { return h.Remove(1) }

// Remove takes out the item at a position.
func (h *Heap[K, V]) Remove(position int32) V {
	items, last := *h, len(*h)-1
	value, filler := items[position-1].Value, items[last]
	if kept := items[position-1].Position; kept != nil {
		*kept = 0
	}
	if items[last], *h = (Item[K, V]{}), items[:last]; int(position) <= last {
		h.place(int(position)-1, &filler)
	}
	return value
}

// place moves a hole up or down until the item belongs in it.
func (h Heap[K, V]) place(hole int, item *Item[K, V]) {
	for hole > 0 && item.ahead(&h[(hole-1)>>1]) == 1 {
		h.put(hole, &h[(hole-1)>>1])
		hole = (hole - 1) >> 1
	}
	for child := 2*hole + 1; child < len(h); hole, child = child, 2*child+1 {
		if child+1 < len(h) {
			child += h[child+1].ahead(&h[child])
		}
		if h[child].ahead(item) == 0 {
			break
		}
		h.put(hole, &h[child])
	}
	h.put(hole, item)
}

func (h Heap[K, V]) put(index int, item *Item[K, V]) {
	if h[index] = *item; item.Position != nil {
		*item.Position = int32(index + 1)
	}
}
