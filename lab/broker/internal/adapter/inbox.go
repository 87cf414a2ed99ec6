package adapter

import (
	"context"
	"sync/atomic"

	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// Inbox is one call of Subscribe, and where a client puts all that it has for it.
type Inbox struct {
	bus.Subscriber
	*Session
	Topic   string // as the broker knows it
	decoder *wire.Decoder
	present context.Context // ends when the subscriber goes away
	ended   chan struct{}   // closed after its last delivery

	before *handover // from the subscription that it had before an absence
	after  atomic.Pointer[handover]
}

// handover joins two subscriptions of a subscriber that came back while the first
// still had events for it. Those go first, and what both receive goes once.
type handover struct {
	done      <-chan struct{} // closed after the first one's last delivery
	delivered map[uint64]bool // by the first, since the second began
}

// Receive delivers a message, or counts it as foreign. It takes one at a time.
func (in *Inbox) Receive(message []byte) {
	e, err := in.decoder.Decode(message)
	if err != nil {
		in.Foreign()
		return
	}
	if in.awaitTurn(); in.before != nil && in.before.delivered[e.ID] {
		delete(in.before.delivered, e.ID)
		return
	}
	if next := in.after.Load(); next != nil {
		next.delivered[e.ID] = true
	}
	in.Deliver(e)
}

func (in *Inbox) run(c Consumer) {
	defer close(in.ended)
	defer in.Transport.Cut()
	in.Run(c, true)
	if d, ok := c.(Drainer); ok {
		d.Drain()
	}
	in.awaitTurn()
}

func (in *Inbox) awaitTurn() {
	if in.before != nil {
		<-in.before.done
	}
}
