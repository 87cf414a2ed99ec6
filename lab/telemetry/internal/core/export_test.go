package core

// QueueOf returns the queue of the incarnation that an event is routed to.
func (e Event[M, D]) QueueOf(hub *Hub) *Queue { return hub.wiring.Load().routeOf(e.def).Queue.Load() }

// BeginSend claims a position, and returns the rest of the send.
func (e Event[M, D]) BeginSend(hub *Hub, q *Queue) (finish func(), err error) {
	position, err := q.claim()
	return func() { q.publish(position, openLane(q, hub, e)) }, err
}

// LockAll takes every lock of the package.
func (h *Hub) LockAll() (unlock func()) {
	h.mu.Lock()
	definitionsMu.Lock()
	return func() { definitionsMu.Unlock(); h.mu.Unlock() }
}
