package station

import (
	"container/heap"
	"math"
	"time"
)

const never = time.Duration(math.MaxInt64)

// rank orders alarms of one instant. All of them ring before an arrival of that
// instant, and those of one rank ring in the order in which they were set.
type rank uint8

const (
	boundaryRank rank = iota // so that what happens at a window's end belongs to the next
	faultEndRank
	faultRank
	completionRank // before a timeout, so that finishing at the deadline is in time
	commitRank
	timeoutRank
)

// alarm is something that a station will do later. Its owner embeds it and sets it
// again and again, so that waiting allocates nothing.
type alarm struct {
	rank rank
	ring func()

	at       time.Duration
	order    uint64
	position int // in the heap, from 1; zero when it is not set
}

func (a *alarm) armed() bool { return a.position > 0 }

type alarms struct {
	heap  alarmHeap
	order uint64
}

func (as *alarms) set(a *alarm, at time.Duration) {
	as.order++
	a.at, a.order = at, as.order
	if a.armed() {
		heap.Fix(&as.heap, a.position-1)
	} else {
		heap.Push(&as.heap, a)
	}
}

func (as *alarms) cancel(a *alarm) {
	if a.armed() {
		heap.Remove(&as.heap, a.position-1)
	}
}

func (as *alarms) next() time.Duration {
	if len(as.heap) == 0 {
		return never
	}
	return as.heap[0].at
}

func (as *alarms) pop() *alarm { return heap.Pop(&as.heap).(*alarm) }

type alarmHeap []*alarm

func (h alarmHeap) Len() int { return len(h) }

func (h alarmHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	switch {
	case a.at != b.at:
		return a.at < b.at
	case a.rank != b.rank:
		return a.rank < b.rank
	}
	return a.order < b.order
}

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i+1, j+1
}

func (h *alarmHeap) Push(x any) {
	*h = append(*h, x.(*alarm))
	x.(*alarm).position = len(*h)
}

func (h *alarmHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h, last.position = (*h)[:len(*h)-1], 0
	return last
}
