package backlog

import (
	"cmp"
	"slices"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/rules/minheap"
)

// keys lets a queue give out one event of a key at a time, in order, as SQS FIFO does.
// An event keeps its key from when it is first lent until it is gone.
type keys struct {
	plan   *schedule.Plan
	taken  map[key]*deque.Deque[numbered]    // and the events behind each
	freed  minheap.Heap[uint64, lease.Lease] // whose turn has come, the oldest first
	seen   uint64
	behind int
}

type key struct {
	lane  uint32
	class uint8
}

type numbered struct {
	lease lease.Lease
	order uint64
}

// draw moves fresh events behind their keys until one may be lent, and reports whether one may.
func (k *keys) draw(fresh *deque.Deque[lease.Lease]) bool {
	for len(k.freed) == 0 && fresh.Len() > 0 {
		l := fresh.PopFront()
		k.seen++
		if line := k.taken[key{l.Lane, l.Class}]; line != nil {
			line.PushBack(numbered{l, k.seen})
			k.behind++
			continue
		}
		if k.freed.Push(k.seen, l); !k.plan.Keyless(l.Message) {
			k.taken[key{l.Lane, l.Class}] = new(deque.Deque[numbered])
		}
	}
	return len(k.freed) > 0
}

// free passes the key of an event that is gone to the next.
func (k *keys) free(m schedule.Message) {
	line := k.taken[key{m.Lane, m.Class}]
	if line == nil || line.Len() == 0 {
		delete(k.taken, key{m.Lane, m.Class})
		return
	}
	next := line.PopFront()
	k.behind--
	k.freed.Push(next.order, next.lease)
}

// takeOldest removes the oldest event that waits behind its key, unless one that may be lent is older.
func (k *keys) takeOldest() (l lease.Lease, ok bool) {
	var from *deque.Deque[numbered]
	for _, line := range k.taken {
		if line.Len() > 0 && (from == nil || line.Front().order < from.Front().order) {
			from = line
		}
	}
	if from == nil || len(k.freed) > 0 && k.freed[0].Key < from.Front().order {
		return l, false
	}
	k.behind--
	return from.PopFront().lease, true
}

// each visits the events in the order in which they came.
func (k *keys) each(visit func(schedule.Message)) {
	var all []numbered
	for _, item := range k.freed {
		all = append(all, numbered{item.Value, item.Key})
	}
	for _, line := range k.taken {
		all = slices.AppendSeq(all, line.Iter())
	}
	slices.SortFunc(all, func(a, b numbered) int { return cmp.Compare(a.order, b.order) })
	for _, n := range all {
		visit(n.lease.Message)
	}
}
