package queue

import "github.com/pressurelab/pressurelab/lab/internal/rules/minheap"

// ranking has a class's busiest node on top. Of two as busy it is the one due later, and then the later arrival.
type ranking = minheap.Heap[uint64, ref]

// rank adds a node to the ranking, or moves it after an update.
func (q *Queue[K, V]) rank(c *classQueue[K, V], r ref, n *node[K, V]) {
	// The three make one number of 128 bits, inverted since the heap has the least on top.
	due := uint64(n.item.Due) ^ 1<<63
	high, low := uint64(n.updates)<<32|due>>32, due<<32|uint64(uint32(n.arrival))
	c.ranking.Set(minheap.Item[uint64, ref]{Key: ^high, Tie: ^low, Value: r, Position: &n.slot})
}

// busiest returns the top node whose key is not in flight; the caller knows that
// there is one. A node that it passes over is ranked again when its key is freed.
func (q *Queue[K, V]) busiest(c *classQueue[K, V]) ref {
	for c.exclusive && c.inFlight.get(q.at(c.ranking[0].Value).item.Key).held {
		c.ranking.Pop()
	}
	return c.ranking[0].Value
}
