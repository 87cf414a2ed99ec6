package adapter

import (
	"slices"
	"sync"

	"github.com/pressurelab/pressurelab/lab/bus"
)

// audience is a bus's subscriptions, as the Audience of its publisher.
type audience struct {
	mu      sync.Mutex
	closed  bool
	all     []*subscription
	latest  []*subscription // without those whose subscriber has since come back
	unheard []string        // notes while no subscriber could take them
}

// relatives finds the subscription that s had to its topic before it went away, and
// one that it has to another topic.
func (a *audience) relatives(s bus.Subscriber) (predecessor, sibling *subscription) {
	for _, other := range a.listeners() {
		switch {
		case other.in.Name != s.Name:
		case other.in.Subscriber.Topic != s.Topic:
			sibling = other
		case other.ctx.Err() != nil:
			predecessor = other
		}
	}
	return predecessor, sibling
}

// admit adds sub in place of its predecessor, unless the bus has closed.
func (a *audience) admit(sub, predecessor *subscription) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return false
	}
	if at := slices.Index(a.latest, predecessor); at >= 0 {
		a.latest = slices.Concat(a.latest[:at], a.latest[at+1:]) // a copy, since listeners hands it out
	}
	a.all, a.latest = append(a.all, sub), append(a.latest, sub)
	return true
}

func (a *audience) close() (all []*subscription, first bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	first, a.closed = !a.closed, true
	return a.all, first
}

func (a *audience) listeners() []*subscription {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.latest
}

// Note tells every subscriber, since each may miss events for it.
func (a *audience) Note(what string) {
	what = "publisher: " + what
	a.mu.Lock()
	listeners := a.latest
	if len(listeners) == 0 && !slices.Contains(a.unheard, what) {
		a.unheard = append(a.unheard, what)
	}
	a.mu.Unlock()
	for _, sub := range listeners {
		sub.in.Note(what)
	}
}

func (a *audience) Rejected(topic string, reply error, id uint64) {
	loss := bus.Loss{Outcome: bus.Rejected, Cause: "the broker refused it: " + reply.Error(), IDs: []uint64{id}}
	if id == 0 {
		loss.IDs, loss.Count = nil, 1
	}
	listeners := a.listeners()
	if len(listeners) == 0 {
		a.Note("the broker refused events that Publish had accepted: " + reply.Error())
	}
	for _, sub := range listeners {
		if sub.in.Topic == topic {
			sub.in.Declare(loss)
		}
	}
}

func (a *audience) unheardNotes() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unheard
}
