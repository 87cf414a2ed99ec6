package jetstreambus

import (
	"bytes"
	"maps"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ackWatch overhears a consumer's acknowledgements, which are ordinary messages. Above
// its ack floor the server tells only how many are outstanding, and not which.
type ackWatch struct {
	mu      sync.Mutex
	settled map[settlement]bool
	heard   bool // so the lab's user is allowed to
}

type settlement struct {
	Consumer string `json:"consumer"`
	Sequence uint64 `json:"stream_seq"`
}

// start listens for as long as the connection lasts, and does nothing after its first call.
func (w *ackWatch) start(conn *nats.Conn, stream string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.settled != nil {
		return
	}
	w.settled = map[settlement]bool{}
	for subject, hear := range map[string]nats.MsgHandler{
		"$JS.ACK." + stream + ".>":     w.hearAck,
		"$JS.ACK.*.*." + stream + ".>": w.hearAck, // with a domain and an account
		givenUpSubject + stream + ".*": onGivenUp(w.settle),
	} {
		_, _ = conn.Subscribe(subject, hear) // if that fails, nothing is heard
	}
}

// above returns what a consumer has settled above its floor, and forgets the rest.
func (w *ackWatch) above(c *jetstream.ConsumerInfo) (settled map[settlement]bool, heard bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.settled, func(s settlement, _ bool) bool { return s.Consumer != c.Name || s.Sequence <= c.AckFloor.Stream })
	return maps.Clone(w.settled), w.heard
}

func (w *ackWatch) hearAck(m *nats.Msg) {
	delivery, err := (&nats.Msg{Reply: m.Subject, Sub: m.Sub}).Metadata()
	if err == nil && !bytes.HasPrefix(m.Data, []byte("-NAK")) && !bytes.HasPrefix(m.Data, []byte("+WPI")) {
		w.settle(settlement{delivery.Consumer, delivery.Sequence.Stream})
	}
}

func (w *ackWatch) settle(s settlement) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.settled[s], w.heard = true, true
}
