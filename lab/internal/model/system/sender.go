package system

import (
	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
)

// Outlet is the events that wait to be published, one after another: by a Sender to the
// built-in bus, or by a driver to an outside one.
type Outlet struct {
	// Wake is called when an event comes and none was waiting. It must not call the model.
	Wake func()

	queue deque.Deque[send]
}

type send struct {
	message schedule.Message
	done    backlog.Sender
}

// Send adds an event, and has done released when that is through.
func (o *Outlet) Send(m schedule.Message, done backlog.Sender) {
	if o.queue.PushBack(send{m, done}); o.queue.Len() == 1 {
		o.Wake()
	}
}

// Len returns how many events are not yet through, and First the one whose turn it is.
func (o *Outlet) Len() int                { return o.queue.Len() }
func (o *Outlet) First() schedule.Message { return o.queue.Front().message }

// Pop removes the first event, and returns who is to be released.
func (o *Outlet) Pop() backlog.Sender { return o.queue.PopFront().done }

// Sender empties an Outlet into the built-in bus. It brings each event to one subscription
// after another, and waits at any that has no room.
type Sender struct {
	Outlet

	// Began may be nil. It is told when an event's turn has come.
	Began func(schedule.Message)

	system  *System
	reached int // of the first event's audience
	resume  timeline.Timer
}

// NewSender returns one with nothing to send.
func (s *System) NewSender() *Sender {
	sender := &Sender{system: s}
	sender.Wake, sender.resume = sender.Release, timeline.Timer{Rank: timeline.Arrival, Ring: sender.run}
	return sender
}

// Release implements backlog.Sender.
func (s *Sender) Release() { s.system.Line.Set(&s.resume, s.system.Line.At) }

// run sends the first event, as far as it can.
func (s *Sender) run() {
	m := s.First()
	if s.reached == 0 && s.Began != nil {
		s.Began(m)
	}
	for audience := s.system.audience[m.Class]; s.reached < len(audience); {
		sub := audience[s.reached]
		if s.reached++; sub.Books.Takes(&m) && sub.Arrive(&m, s) {
			return
		}
	}
	done := s.Pop()
	if s.reached = 0; s.Len() > 0 {
		s.Release()
	}
	done.Release()
}
