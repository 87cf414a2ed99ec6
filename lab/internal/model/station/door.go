package station

import (
	"fmt"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// maxCatchUp is how far back an arrival that was held up may be paced. It covers
// a timer's overshoot, and not a bus that is slow by itself.
const maxCatchUp = 5 * time.Millisecond

// door is where an event waits while the subscriber has no room, blocking its sender.
type door struct {
	rendezvous bool // there is room only when a worker is free
	line       []knock
	patience   alarm // of the first in line
	heldBack   bool  // the sender was kept waiting, and has not caught up
	cutUntil   time.Duration
}

type knock struct {
	message schedule.Message
	at      time.Duration
}

func (s *Station) openDoor() {
	m := s.member
	s.door.rendezvous = s.cfg.OutsideBus && m.Buffer == nil && len(m.Policy) == 0 && len(m.Budgets) == 0 && m.Controller == nil
	s.door.patience = alarm{rank: timeoutRank, ring: func() { s.overflow(s.nextInLine()) }}
}

// CanBlock reports whether an arrival may ever have to wait.
func (s *Station) CanBlock() bool {
	buffer := s.member.Buffer
	return s.door.rendezvous || buffer != nil && (buffer.OnFull == scenario.Block || buffer.Wait > 0)
}

// Blocked returns how many senders are waiting. They are let go in order of arrival.
func (s *Station) Blocked() int {
	if s.stopped {
		return 0
	}
	return len(s.door.line)
}

// Arrive takes a delivery, and reports whether its sender must now wait.
func (s *Station) Arrive(now time.Duration, m schedule.Message) (blocked bool) {
	s.Advance(now)
	if !s.checkIn(m) {
		return false
	}
	if s.stopped {
		s.leave(now, m, inTheBus)
		return false
	}
	// A sender that we kept waiting wakes late. Its next event would have been here.
	if s.door.heldBack = s.door.heldBack && m.Due <= s.crew.freedAt; s.door.heldBack {
		s.at = max(s.crew.freedAt, now-maxCatchUp)
	}
	switch {
	case s.classes[m.Class].byPublisher:
		s.offer(m)
	case len(s.door.line) == 0 && s.hasRoom():
		s.enter(m)
	case s.CanBlock():
		s.door.line = append(s.door.line, knock{m, now})
		s.watchLine()
	default:
		s.overflow(m)
	}
	if s.dispatch(); s.at < now || s.Next() <= now {
		s.Advance(now)
	}
	return len(s.door.line) > 0 && s.door.line[len(s.door.line)-1].message.ID == m.ID
}

func (s *Station) hasRoom() bool {
	switch {
	case s.absence() != "":
		return true // it is lost at once
	case s.door.rendezvous:
		return !s.paused() && s.queue.Len()+len(s.crew.redo) < (s.crew.workers-s.crew.busy)*s.crew.batch.Size
	case s.member.Buffer != nil:
		return s.queue.Len() < s.member.Buffer.Limit
	}
	return true
}

// absence says why the subscriber receives nothing, if that is so.
func (s *Station) absence() string {
	switch {
	case s.faults.crashes > 0:
		return "down after a crash"
	case s.at < s.door.cutUntil:
		return "disconnected"
	}
	return ""
}

func (s *Station) enter(m schedule.Message) {
	if why := s.absence(); why != "" {
		s.end(m, ledger.Dropped, why)
		return
	}
	if !s.serveAtOnce(m) {
		s.offer(m)
	}
}

// admitFromLine lets in one waiting sender, if there is room.
func (s *Station) admitFromLine() bool {
	if len(s.door.line) == 0 || !s.hasRoom() {
		return false
	}
	s.enter(s.nextInLine())
	return true
}

func (s *Station) nextInLine() schedule.Message {
	m := s.door.line[0].message
	s.door.line = popFront(s.door.line)
	s.door.heldBack = true
	s.watchLine()
	return m
}

func (s *Station) watchLine() {
	if buffer := s.member.Buffer; len(s.door.line) > 0 && buffer != nil && buffer.OnFull != scenario.Block {
		s.alarms.set(&s.door.patience, s.door.line[0].at+buffer.Wait)
	} else {
		s.alarms.cancel(&s.door.patience)
	}
}

// overflow does what the buffer does when it is full and will wait no longer.
func (s *Station) overflow(m schedule.Message) {
	buffer := s.member.Buffer
	switch buffer.OnFull {
	case scenario.DropNewest:
		s.end(m, ledger.Dropped, "buffer full: drop_newest")
	case scenario.RejectNewest:
		s.end(m, ledger.Rejected, "buffer full: reject")
	case scenario.DropOldest:
		if s.dropOldest("buffer full: drop_oldest") {
			s.offer(m)
		} else {
			s.end(m, ledger.Dropped, "buffer full: drop_oldest")
		}
	case scenario.Disconnect:
		s.door.cutUntil = s.plan.Deadline + 1
		what, until := fmt.Sprintf("disconnected: its buffer of %d was full", buffer.Limit), time.Duration(0)
		if buffer.Reconnect > 0 {
			s.door.cutUntil = s.at + buffer.Reconnect
			until = s.door.cutUntil
		}
		s.incident(s.at, until, what)
		for s.dropOldest(s.absence()) {
		}
		s.enter(m)
	}
}

func (s *Station) dropOldest(cause string) bool {
	oldest, ok := s.queue.DropOldest()
	if ok {
		s.leftQueue(oldest.Tenant)
		s.end(messageOf(&oldest), ledger.Dropped, cause)
	}
	return ok
}

// popFront keeps the storage of a line that empties, as most do every time.
func popFront[T any](line []T) []T {
	if len(line) == 1 {
		return line[:0]
	}
	return line[1:]
}
