package backlog

import "github.com/gammazero/deque"

// leases holds something for each lease of one member. No token is used twice.
type leases[T any] struct {
	slots deque.Deque[slot[T]]
	gone  uint32 // the tokens up to here
	held  int
}

type slot[T any] struct {
	value T
	live  bool
}

func (ls *leases[T]) add(value T) (token uint32) {
	ls.slots.PushBack(slot[T]{value, true})
	ls.held++
	return ls.gone + uint32(ls.slots.Len())
}

func (ls *leases[T]) remove(token uint32) T {
	index := int(token - ls.gone - 1)
	value := ls.slots.At(index).value
	ls.slots.Set(index, slot[T]{})
	for ls.held--; ls.slots.Len() > 0 && !ls.slots.Front().live; ls.gone++ {
		ls.slots.PopFront()
	}
	return value
}

func (ls *leases[T]) each(visit func(T)) {
	for s := range ls.slots.Iter() {
		if s.live {
			visit(s.value)
		}
	}
}
