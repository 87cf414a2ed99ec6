package core

import "context"

type payload[M, D any] struct {
	measurements M
	metadata     D
}

// lane stores one event's values for one queue, in a cell beside each slot.
//
// The slots give the order and the lanes hold the values. That is how events of
// many types share one FIFO without being boxed, in memory that stays typed for
// the garbage collector. The price is a ring's worth of cells for each event.
type lane[M, D any] struct {
	hub   *Hub
	event *definition
	cells []payload[M, D]
}

// anyLane is a lane as the consumer sees it, with its types hidden.
type anyLane interface {
	deliver(ctx context.Context, cell uint64)
}

func (l *lane[M, D]) deliver(ctx context.Context, cell uint64) {
	p := l.cells[cell]
	l.cells[cell] = payload[M, D]{} // or the ring would keep alive what p points to
	for _, h := range l.hub.wiring.Load().handlersOf(l.event) {
		// A handler released long after a stop must not set off those behind it.
		if ctx.Err() != nil {
			return
		}
		call(ctx, h, p.measurements, p.metadata)
	}
}

func (q *Queue) laneAt(index int) anyLane {
	if lanes := *q.lanes.Load(); index < len(lanes) {
		return lanes[index]
	}
	return nil
}

// openLane adds the event's lane to the queue. Producers that race here agree on
// one lane without waiting for each other.
func openLane[M, D any](q *Queue, hub *Hub, e Event[M, D]) *lane[M, D] {
	fresh := &lane[M, D]{hub: hub, event: e.def, cells: make([]payload[M, D], len(q.slots))}
	for {
		lanes := q.lanes.Load()
		if opened, ok := q.laneAt(e.def.index).(*lane[M, D]); ok {
			return opened
		}
		next := with[anyLane](*lanes, e.def.index, fresh)
		if q.lanes.CompareAndSwap(lanes, &next) {
			return fresh
		}
	}
}
