package workqueue

import (
	"fmt"
	"sync/atomic"

	"github.com/pressurelab/pressurelab/lab/broker/internal/adapter"
	"github.com/pressurelab/pressurelab/lab/bus"
)

// health is what a broker last said was wrong, to the publisher or to a group's members.
// It is for trouble that leaves the connection up, and that a client would wait out or
// retry in silence.
type health struct {
	note    func(what string)
	trouble atomic.Pointer[string]
}

// Trouble reports the broker's own words, once however often they are repeated. Until
// Recovered they are also the reason for whatever times out or is never confirmed.
func (h *health) Trouble(words error) {
	text := adapter.Why(words)
	if last := h.trouble.Swap(&text); last == nil || *last != text {
		h.note(text)
	}
}

// Recovered ends any trouble. It is cheap enough to call at each success.
func (h *health) Recovered() {
	if h.trouble.Load() == nil {
		return
	}
	if last := h.trouble.Swap(nil); last != nil {
		h.note("recovered from: " + *last)
	}
}

// explain adds the trouble, if there is any, to an error that it may have caused.
func (h *health) explain(err error) error {
	if last := h.trouble.Load(); err != nil && last != nil {
		return fmt.Errorf("%w (%s)", err, *last)
	}
	return err
}

// Note puts an incident of the publisher's into the report of every group.
func (gs *Groups) Note(what string) {
	for _, g := range gs.all() {
		g.Note("publisher: " + what)
	}
}

func (gs *Groups) Rejected(topic string, reply error, id uint64) {
	gs.Lose(topic, id, bus.Rejected, "the broker refused it: "+reply.Error())
}

// Unconfirmed only takes note: the broker may have the event all the same.
func (gs *Groups) Unconfirmed(topic string, why error, id uint64) {
	reason := adapter.Why(why)
	if last := gs.trouble.Load(); last != nil {
		reason = *last
	}
	for g := range gs.reading(topic) {
		g.mu.Lock()
		g.unconfirmed[reason] = append(g.unconfirmed[reason], id)
		g.mu.Unlock()
	}
}
