package adapter

import (
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// Inbox is where a client puts all that it has for one subscription.
type Inbox struct {
	bus.Subscriber
	Topic   string // as the broker knows it
	decoder *wire.Decoder
	outage  *outage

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

func (in *Inbox) awaitTurn() {
	if in.before != nil {
		<-in.before.done
	}
}

// outage lasts from the loss of any of a subscriber's connections until all are back.
type outage struct {
	mu     sync.Mutex
	topics []string // whose connections are lost
	end    func()
}

// Lost reports a lost connection, unless that is known already.
func (in *Inbox) Lost(cause error) {
	o := in.outage
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.topics) == 0 {
		o.end = in.beginOutage(cause)
	}
	o.topics = append(o.without(in.Topic), in.Topic)
}

func (in *Inbox) beginOutage(cause error) (end func()) {
	if in.Disconnected != nil {
		return in.Disconnected(Why(cause))
	}
	in.Note(Disconnect(cause))
	return func() { in.Note("reconnected: delivery resumed") }
}

// Resumed reports that the subscription stands.
func (in *Inbox) Resumed() {
	o := in.outage
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.topics = o.without(in.Topic); len(o.topics) == 0 && o.end != nil {
		o.end()
		o.end = nil
	}
}

func (o *outage) without(topic string) []string {
	return slices.DeleteFunc(o.topics, func(lost string) bool { return lost == topic })
}

// Disconnect is the note of a lost connection.
func Disconnect(cause error) string { return "disconnected: " + Why(cause) }

// Why words the cause of a lost connection, leaving out the port numbers that would
// make each differ from the last.
func Why(cause error) string {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return "the broker closed the connection"
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	return cause.Error()
}
