package subscription

import (
	"fmt"
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// maxCatchUp is how far back an arrival that was held up may be paced. It covers
// a timer's overshoot, and not a bus that is slow by itself.
const maxCatchUp = 5 * time.Millisecond

// Sender is whoever brings an event, and can be kept waiting.
type Sender interface {
	// Release lets the sender go on. It must not call the subscription.
	Release()
}

// admission is where an event waits while the subscriber has no room, blocking its sender.
type admission struct {
	rendezvous bool // there is room only when a worker is free
	blocked    deque.Deque[blockedSend]
	patience   timeline.Timer // of the first of those
	heldBack   bool           // the sender was kept waiting, and has not caught up
	cutUntil   time.Duration
}

type blockedSend struct {
	message schedule.Message
	sender  Sender
	at      time.Duration
}

func (s *Subscription) openAdmission() {
	d := s.declared
	s.admission.rendezvous = s.cfg.OutsideBus && d.Buffer == nil && len(d.Policy) == 0 && len(d.Budgets) == 0 && d.Controller == nil
	s.admission.patience = s.timer(timeline.Timeout, func() { s.overflow(s.unblock()) })
}

// CanBlock reports whether an arrival may ever have to wait.
func (s *Subscription) CanBlock() bool {
	buffer := s.declared.Buffer
	return s.admission.rendezvous || buffer != nil && (buffer.OnFull == scenario.Block || buffer.Wait > 0)
}

// AdmitsFromPublisher reports whether a class skips the bus on its way here.
func (s *Subscription) AdmitsFromPublisher(class uint8) bool { return s.classes[class].byPublisher }

// Arrive takes a delivery, and reports whether its sender must wait. If so, the
// sender is released once, perhaps before Arrive returns.
func (s *Subscription) Arrive(m schedule.Message, sender Sender) (blocked bool) {
	if !s.checkIn(m) {
		return false
	}
	if s.line.Stopped() {
		s.leave(s.line.Now, m, inTheBus)
		return false
	}
	// A sender that we kept waiting wakes late. Its next event would have been here.
	a, freedAt := &s.admission, s.member.FreedAt()
	if a.heldBack = a.heldBack && m.Due <= freedAt; a.heldBack {
		s.line.At = max(freedAt, s.line.Now-maxCatchUp)
	}
	switch {
	case s.classes[m.Class].byPublisher:
		s.member.Offer(member.Lease{Message: m})
	case a.blocked.Len() == 0 && s.hasRoom():
		s.enter(m)
	case s.CanBlock():
		a.blocked.PushBack(blockedSend{m, sender, s.line.Now})
		s.watchBlocked()
		blocked = true
	default:
		s.overflow(m)
	}
	s.dispatch()
	return blocked
}

func (s *Subscription) hasRoom() bool {
	switch {
	case s.absence() != "":
		return true // it is lost at once
	case s.admission.rendezvous:
		return s.member.Ready()
	case s.declared.Buffer != nil:
		return s.member.Queued() < s.declared.Buffer.Limit
	}
	return true
}

// absence says why the subscriber receives nothing, if that is so.
func (s *Subscription) absence() string {
	switch {
	case s.member.Down():
		return "down after a crash"
	case s.line.At < s.admission.cutUntil:
		return "disconnected"
	}
	return ""
}

func (s *Subscription) enter(m schedule.Message) {
	switch why := s.absence(); {
	case why != "":
		s.end(m, ledger.Dropped, why)
	case s.member.Instant():
		s.completeAtOnce(m)
	default:
		s.member.Offer(member.Lease{Message: m})
	}
}

// admitBlocked lets in one waiting sender's event, if there is room.
func (s *Subscription) admitBlocked() bool {
	if s.admission.blocked.Len() == 0 || !s.hasRoom() {
		return false
	}
	s.enter(s.unblock())
	return true
}

func (s *Subscription) unblock() schedule.Message {
	send := s.admission.blocked.PopFront()
	send.sender.Release()
	s.admission.heldBack = true
	s.watchBlocked()
	return send.message
}

func (s *Subscription) watchBlocked() {
	a := &s.admission
	if buffer := s.declared.Buffer; a.blocked.Len() > 0 && buffer != nil && buffer.OnFull != scenario.Block {
		s.line.Set(&a.patience, a.blocked.Front().at+buffer.Wait)
	} else {
		s.line.Cancel(&a.patience)
	}
}

// overflow does what the buffer does when it is full and will wait no longer.
func (s *Subscription) overflow(m schedule.Message) {
	buffer, a := s.declared.Buffer, &s.admission
	switch buffer.OnFull {
	case scenario.DropNewest:
		s.end(m, ledger.Dropped, "buffer full: drop_newest")
	case scenario.RejectNewest:
		s.end(m, ledger.Rejected, "buffer full: reject")
	case scenario.DropOldest:
		if s.member.DropOldest("buffer full: drop_oldest") {
			s.member.Offer(member.Lease{Message: m})
		} else {
			s.end(m, ledger.Dropped, "buffer full: drop_oldest")
		}
	case scenario.Disconnect:
		a.cutUntil = s.plan.Deadline + 1
		what, until := fmt.Sprintf("disconnected: its buffer of %d was full", buffer.Limit), time.Duration(0)
		if buffer.Reconnect > 0 {
			a.cutUntil = s.line.At + buffer.Reconnect
			until = a.cutUntil
		}
		s.incident(s.line.At, until, what)
		for s.member.DropOldest(s.absence()) {
		}
		s.enter(m)
	}
}
