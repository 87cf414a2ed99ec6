package system

import (
	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// Sender is an Outlet to the built-in bus. It brings each event to one subscription
// after another, and waits at any that has no room.
type Sender struct {
	// Began may be nil. It is told when an event's turn has come.
	Began func(schedule.Message)

	system   *System
	queue    deque.Deque[send]
	reached  int // of the first event's audience
	underWay bool
	resume   timeline.Timer
}

type send struct {
	message schedule.Message
	done    backlog.Sender
}

// NewSender returns one with nothing to send.
func (s *System) NewSender() *Sender {
	sender := &Sender{system: s}
	sender.resume = timeline.Timer{Rank: timeline.Arrival, Ring: sender.run}
	return sender
}

// Send implements Outlet.
func (s *Sender) Send(m schedule.Message, done backlog.Sender) {
	if s.queue.PushBack(send{m, done}); s.queue.Len() == 1 {
		s.Release()
	}
}

// Release implements backlog.Sender.
func (s *Sender) Release() { s.system.Line.Set(&s.resume, s.system.Line.At) }

// run sends the first event, as far as it can.
func (s *Sender) run() {
	first := s.queue.Front()
	if !s.underWay && s.Began != nil {
		s.Began(first.message)
	}
	s.underWay = true
	for audience := s.system.audience[first.message.Class]; s.reached < len(audience); {
		sub := audience[s.reached]
		if s.reached++; sub.Books.Takes(&first.message) && sub.Arrive(&first.message, s) {
			return
		}
	}
	s.reached, s.underWay = 0, false
	if s.queue.PopFront(); s.queue.Len() > 0 {
		s.Release()
	}
	if first.done != nil {
		first.done.Release()
	}
}

// Len returns how many events are not yet through.
func (s *Sender) Len() int { return s.queue.Len() }

// Unsent implements Outlet.
func (s *Sender) Unsent() (messages []schedule.Message) {
	for send := range s.queue.Iter() {
		messages = append(messages, send.message)
	}
	return messages
}
