package queue

import (
	"slices"
	"time"
)

// storage is how an item stands with the store.
type storage uint8

const (
	inMemory   storage = iota
	committing         // not accepted until the store has synced it
	doubtful           // accepted, and the store may hold it
	stored
)

// maxWrite bounds each half of a Write, so that one commit stays short.
const maxWrite = 1024

// Write is one group commit. Its slices are valid until WroteRemovals, and the queue
// does not touch them in between. Remove may name an item that the store lacks.
type Write[K comparable, V any] struct {
	Put, Remove []Item[K, V]
}

// journal is what the store is being told, and has yet to be told.
type journal[K comparable, V any] struct {
	write    Write[K, V]
	nodes    []ref // of write.Put; none for an item that has since left
	inFlight bool
	removals []Item[K, V]
	gathered bool // there may be something for NextWrite
	stalled  bool // removals failed, and wait for some other reason to write

	committing, maxCommitting int
}

func (j *journal[K, V]) forget(item *Item[K, V]) {
	j.removals, j.stalled, j.gathered = append(j.removals, *item), false, true
}

func (j *journal[K, V]) retained() int { return len(j.write.Put) + len(j.removals) }

// Restore queues an item replayed from the store. It is never refused. Its
// class must not be one that coalesces.
func (q *Queue[K, V]) Restore(item Item[K, V]) {
	c := &q.classes[item.Class]
	_, n := q.push(c, &item)
	n.storage, n.vetted = stored, true
}

// NextWrite returns what has gathered for the store, unless there is nothing
// or the last write has not been answered.
func (q *Queue[K, V]) NextWrite() (Write[K, V], bool) {
	j := &q.journal
	if j.inFlight || !j.gathered {
		return Write[K, V]{}, false
	}
	for len(j.nodes) < maxWrite {
		c := q.earliest(func(c *classQueue[K, V]) ref { return c.unwritten })
		if c == nil {
			break
		}
		r, n := c.unwritten, q.at(c.unwritten)
		c.unwritten = n.next
		// A backlog item gets one try: a later one would store it out of order.
		if !n.vetted && n.arrival <= c.backlogEnd {
			n.storage, n.vetted = doubtful, true
		} else if n.storage != committing {
			continue
		}
		j.write.Put, j.nodes = append(j.write.Put, n.item), append(j.nodes, r)
		n.slot = int32(len(j.nodes))
	}
	if len(j.nodes) == 0 && (len(j.removals) == 0 || j.stalled) {
		j.gathered = false
		return Write[K, V]{}, false
	}
	j.write.Remove = append(j.write.Remove, j.removals[:min(len(j.removals), maxWrite)]...)
	j.inFlight = true
	return j.write, true
}

// HasWrite reports whether NextWrite may have something, once the last is answered.
func (q *Queue[K, V]) HasWrite() bool { return q.journal.gathered }

// Unremoved counts the items that are done and may still be in the store.
func (q *Queue[K, V]) Unremoved() int { return len(q.journal.removals) }

// RetryRemovals lets removals that failed start a write of their own, once.
func (q *Queue[K, V]) RetryRemovals() {
	j := &q.journal
	j.stalled, j.gathered = false, j.gathered || len(j.removals) > 0
}

// Fate is what the store made of one item.
type Fate uint8

// The fates.
const (
	Synced Fate = iota
	NotStored
	Uncertain // one of the backlog will be removed from the store when it is done
)

// WrotePuts answers NextWrite. New items that were not stored are refused, and those of the
// backlog stay queued in memory. It asks for the fate of each item of Put, in order, just
// before it acts on that fate, even if the item has been taken in the meantime.
func (q *Queue[K, V]) WrotePuts(now time.Duration, fateOf func(i int) Fate) {
	j := &q.journal
	for i, r := range j.nodes {
		fate := fateOf(i)
		if r == none {
			continue
		}
		n := q.at(r)
		n.slot = 0
		if n.storage == committing {
			j.committing--
		}
		switch {
		case fate == Synced:
			n.storage = stored
		case n.storage == committing:
			q.shed(&q.classes[n.item.Class], r, StoreRefused)
		case fate == NotStored:
			n.storage = inMemory
		}
	}
	j.write.Put, j.nodes = dropFirst(j.write.Put, len(j.write.Put)), dropFirst(j.nodes, len(j.nodes))
	q.tidy(now)
}

// WroteRemovals follows WrotePuts, and says whether all of Remove is gone.
func (q *Queue[K, V]) WroteRemovals(removed bool) {
	j := &q.journal
	asked := len(j.write.Remove)
	if removed {
		j.removals = dropFirst(j.removals, asked)
	} else if asked > 0 {
		j.stalled = true
	}
	j.write.Remove, j.inFlight = dropFirst(j.write.Remove, asked), false
}

// dropFirst removes n elements. An emptied slice is kept for reuse only if it is small.
func dropFirst[E any](s []E, n int) []E {
	const small = 256
	if n == len(s) && cap(s) > small {
		return nil
	}
	return slices.Delete(s, 0, n)
}
