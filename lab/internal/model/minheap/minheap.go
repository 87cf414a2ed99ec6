// Package minheap is a priority queue that does not allocate for each item, as one
// behind container/heap would.
package minheap

import "cmp"

// Heap gives back first the item with the least key. The zero value is empty.
type Heap[K cmp.Ordered, V any] []Item[K, V]

// Item is a value with its key.
type Item[K cmp.Ordered, V any] struct {
	Key   K
	Value V
}

// Push adds an item.
func (h *Heap[K, V]) Push(key K, value V) {
	items := append(*h, Item[K, V]{key, value})
	for i := len(items) - 1; i > 0 && items[i].Key < items[(i-1)/2].Key; i = (i - 1) / 2 {
		items[i], items[(i-1)/2] = items[(i-1)/2], items[i]
	}
	*h = items
}

// Pop removes the first item of a heap that has one.
func (h *Heap[K, V]) Pop() V {
	items, last := *h, len(*h)-1
	first := items[0].Value
	items[0], items[last] = items[last], Item[K, V]{}
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && items[child+1].Key < items[child].Key {
			child++
		}
		if items[i].Key <= items[child].Key {
			break
		}
		items[i], items[child] = items[child], items[i]
	}
	*h = items[:last]
	return first
}
