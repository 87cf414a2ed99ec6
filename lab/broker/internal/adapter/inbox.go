package adapter

import (
	"errors"
	"io"
	"net"

	"github.com/pressurelab/pressurelab/lab/broker/wire"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// Inbox is where a client puts all that it has for one subscriber.
type Inbox struct {
	bus.Subscriber
	Topic   string // as the broker knows it
	decoder *wire.Decoder
}

// Receive delivers a message, or counts it as foreign. It takes one at a time.
func (in *Inbox) Receive(message []byte) {
	e, err := in.decoder.Decode(message)
	if err != nil {
		in.Foreign()
		return
	}
	in.Deliver(e)
}

// Disconnected notes a lost connection.
func (in *Inbox) Disconnected(cause error) { in.Note(Disconnect(cause)) }

// Resumed notes that the subscription stands again.
func (in *Inbox) Resumed() { in.Note("reconnected: delivery resumed") }

// Disconnect words a lost connection, leaving out the port numbers that would
// make each such note differ from the last.
func Disconnect(cause error) string {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return "disconnected: the broker closed the connection"
	}
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	return "disconnected: " + cause.Error()
}
