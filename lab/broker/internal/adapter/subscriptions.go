package adapter

import (
	"fmt"
	"slices"
	"sync"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// subscriptions are those of a bus, and the Reporter of its publisher.
type subscriptions struct {
	mu         sync.Mutex
	closed     bool
	all        []*Inbox
	latest     []*Inbox // without those whose subscriber has since come back
	unreported []string // notes while no subscriber could take them

	unconfirmed int
	first, last uint64 // of those
}

// related finds the subscription that a subscriber had to its topic before it went away, and
// one that it has to another topic.
func (s *subscriptions) related(to bus.Subscriber) (predecessor, sibling *Inbox) {
	for _, other := range s.current() {
		switch {
		case other.Name != to.Name:
		case other.Subscriber.Topic != to.Topic:
			sibling = other
		case other.present.Err() != nil:
			predecessor = other
		}
	}
	return predecessor, sibling
}

// admit adds sub in place of its predecessor, unless the bus has closed.
func (s *subscriptions) admit(sub, predecessor *Inbox) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	others := list.Filter(s.latest, func(in *Inbox) bool { return in != predecessor }) // a copy, since current hands it out
	s.all, s.latest = append(s.all, sub), append(others, sub)
	return true
}

func (s *subscriptions) close() (all []*Inbox, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first, s.closed = !s.closed, true
	return s.all, first
}

func (s *subscriptions) current() []*Inbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// Note tells every subscriber, since each may miss events for it.
func (s *subscriptions) Note(what string) {
	what = "publisher: " + what
	s.mu.Lock()
	current := s.latest
	if len(current) == 0 && !slices.Contains(s.unreported, what) {
		s.unreported = append(s.unreported, what)
	}
	s.mu.Unlock()
	for _, sub := range current {
		sub.Note(what)
	}
}

func (s *subscriptions) Rejected(topic string, reply error, id uint64) {
	loss := bus.Loss{Outcome: bus.Rejected, Cause: "the broker refused it: " + reply.Error(), IDs: []uint64{id}}
	if id == 0 {
		loss.IDs, loss.Count = nil, 1
	}
	current := s.current()
	if len(current) == 0 {
		s.Note("the broker refused events that Publish had accepted: " + reply.Error())
	}
	for _, sub := range current {
		if sub.Topic == topic {
			sub.Declare(loss)
		}
	}
}

// Unconfirmed only counts: a bus that keeps nothing cannot be asked whether it had the event.
func (s *subscriptions) Unconfirmed(_ string, _ error, id uint64) {
	if s.unconfirmed++; s.unconfirmed == 1 {
		s.first = id
	}
	s.last = id
}

// lastNotes is called once the publisher has closed. It returns those that no subscriber could take.
func (s *subscriptions) lastNotes() (unreported []string) {
	if s.unconfirmed > 0 {
		s.Note(fmt.Sprintf("the broker never acknowledged %d of the events, from ID %d to ID %d", s.unconfirmed, s.first, s.last))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unreported
}
