package subscription

import (
	"fmt"
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// maxCatchUp is how far back an arrival that was held up may be paced. It covers
// a timer's overshoot.
const maxCatchUp = 5 * time.Millisecond

// Sender is whoever brings an event, and can be kept waiting.
type Sender interface {
	// Release lets the sender go on. It must not call the subscription.
	Release()
}

// admission is where an event waits while the subscriber has no room, blocking its sender.
type admission struct {
	rendezvous bool // there is room only when a worker is free
	callback   bool // and the one worker is the sender itself
	blocks     bool
	plain      bool // nothing but its member has a say in an arrival
	waits      bool // the mailbox's bound holds senders back

	blocked    deque.Deque[blockedSend]
	caller     Sender         // whose event is in hand
	patience   timeline.Timer // of the first that is blocked
	releasedAt time.Duration
	credit     time.Duration // how late the last sender woke
	cutUntil   time.Duration
}

type blockedSend struct {
	lease  member.Lease
	sender Sender
	at     time.Duration
}

func (s *Subscription) openAdmission() {
	d, a := s.declared, &s.admission
	a.rendezvous = s.backlogIsOutside() && d.Consume == nil
	a.callback = a.rendezvous && s.seats[0].member.MaxWorkers() == 1 && d.Batch == nil && (d.Link == nil || s.cfg.Linked)
	a.waits = d.Bound != nil && d.Bound.WhenFull == scenario.Wait
	a.blocks = a.rendezvous || Blocks(d.Subscriber)
	a.plain = !a.blocks && d.Consume == nil && d.Buffer == nil && s.cfg.Stage == nil
	a.patience = s.timer(timeline.Timeout, func() { s.overflow(new(s.unblock())) })
}

// backlogIsOutside reports whether what waits for the subscriber does so in a bus that
// the lab cannot look into.
func (s *Subscription) backlogIsOutside() bool {
	return s.cfg.OutsideBus && (s.declared.Consume != nil || !s.declared.HasMailbox())
}

// CanBlock reports whether an arrival may ever have to wait.
func (s *Subscription) CanBlock() bool { return s.admission.blocks }

// Blocks is CanBlock for a subscriber on the built-in bus.
func Blocks(sub scenario.Subscriber) bool {
	return sub.Buffer != nil && (sub.Buffer.OnFull == scenario.Block || sub.Buffer.Wait > 0) || sub.Bound != nil && sub.Bound.WhenFull == scenario.Wait
}

// AdmitsFromPublisher reports whether a class skips the bus on its way here.
func (s *Subscription) AdmitsFromPublisher(class uint8) bool { return s.classes[class].byPublisher }

// Takes reports whether the built-in bus is to bring an event here.
func (s *Subscription) Takes(m schedule.Message) bool {
	return s.reception.Classes[m.Class] && (len(s.reception.Away) == 0 || !s.reception.AwayAt(m.Due))
}

// Arrive takes a delivery, and reports whether its sender must wait. If so, the
// sender is released once, perhaps before Arrive returns.
func (s *Subscription) Arrive(m schedule.Message, sender Sender) (blocked bool) {
	if !s.journal.open && s.passThrough(m) {
		return false
	}
	l := &member.Lease{Message: m}
	if !s.checkIn(l) {
		return false
	}
	if s.line.Stopped() {
		s.history.stragglers = append(s.history.stragglers, m)
		return false
	}
	// A sender that we kept waiting wakes late. Its next event would have been here.
	a := &s.admission
	if a.credit > 0 && m.Due >= s.line.Now-a.credit {
		s.line.At, a.credit = min(s.line.At, max(m.Due, s.seats[0].member.FreedAt())), 0 // it has caught up
	} else if a.credit > 0 {
		s.line.At = min(s.line.At, max(s.line.Now-a.credit, s.seats[0].member.FreedAt()))
	}
	switch {
	case s.classes[m.Class].byPublisher:
		s.seats[0].member.Offer(l)
	case a.plain || a.blocked.Len() == 0 && s.hasRoom(l):
		blocked = s.enter(l) && s.holdCaller(sender)
	case s.mayWait():
		a.blocked.PushBack(blockedSend{*l, sender, s.line.Now})
		s.watchBlocked()
		blocked = true
	default:
		s.overflow(l)
	}
	s.dispatch()
	return blocked
}

// Resumed says when a sender that was released got going again.
func (s *Subscription) Resumed(now time.Duration) {
	if s.group == nil {
		s.admission.credit = min(now-s.admission.releasedAt, maxCatchUp)
	}
}

// Strand takes an event whose sender the run's end cut short, unless it has come already.
func (s *Subscription) Strand(m schedule.Message) {
	if s.Takes(m) && !s.ledger.Over(m) && !s.ledger.Arrived(m) {
		s.history.stragglers = append(s.history.stragglers, m)
	}
}

func (s *Subscription) hasRoom(l *member.Lease) bool {
	switch a := &s.admission; {
	case s.absence() != "":
		return true // it is lost at once
	case a.rendezvous:
		return a.caller == nil && s.seats[0].member.Ready()
	default:
		return !s.bufferFull() && !(a.waits && s.seats[0].member.MustWait(l))
	}
}

func (s *Subscription) bufferFull() bool {
	switch buffer := s.declared.Buffer; {
	case buffer == nil:
		return false
	case s.model != nil:
		return s.model.Waiting() >= buffer.Limit
	default:
		return s.seats[0].member.Queued() >= buffer.Limit
	}
}

func (s *Subscription) mayWait() bool {
	if !s.bufferFull() {
		return true
	}
	s.gauges.bufferFull()
	return s.declared.Buffer.OnFull == scenario.Block || s.declared.Buffer.Wait > 0
}

// absence says why the subscriber receives nothing, if that is so. A queue keeps
// events for members that are down.
func (s *Subscription) absence() string {
	switch {
	case s.group != nil:
	case s.seats[0].member.Down():
		return "down after a crash"
	case s.line.At < s.admission.cutUntil:
		return "disconnected"
	}
	return ""
}

// enter reports whether the lease now waits for a worker.
func (s *Subscription) enter(l *member.Lease) bool {
	switch why, st := s.absence(), s.seats[0]; {
	case why != "":
		s.turnAway(l, ledger.Dropped, why)
	case s.model != nil:
		s.gauges.census.Join(l.Scope)
		s.model.Publish(*l)
	case st.member.Instant():
		s.admitted = *l
		st.completeAtOnce(&s.admitted)
	case s.admission.plain && st.member.Serve(l):
	default:
		st.member.Offer(l)
		return true
	}
	return false
}

func (s *Subscription) holdCaller(sender Sender) bool {
	if s.admission.callback {
		s.admission.caller = sender
	}
	return s.admission.callback
}

// admitBlocked lets one waiting sender go on, if its event has been handled or there is room for it.
func (s *Subscription) admitBlocked() bool {
	a := &s.admission
	if m := s.seats[0].member; a.caller != nil && m.Busy()+m.Queued() == 0 {
		s.release(a.caller)
		a.caller = nil
		return true
	}
	if a.blocked.Len() == 0 || !s.hasRoom(new(a.blocked.Front().lease)) {
		return false
	}
	send := a.blocked.PopFront()
	if s.watchBlocked(); !s.enter(&send.lease) || !s.holdCaller(send.sender) {
		s.release(send.sender)
	}
	return true
}

func (s *Subscription) unblock() member.Lease {
	send := s.admission.blocked.PopFront()
	s.release(send.sender)
	s.watchBlocked()
	return send.lease
}

func (s *Subscription) release(sender Sender) {
	s.admission.releasedAt = s.line.At
	sender.Release()
}

// senders returns how many are kept waiting.
func (a *admission) senders() int {
	if a.caller != nil {
		return a.blocked.Len() + 1
	}
	return a.blocked.Len()
}

func (s *Subscription) watchBlocked() {
	a := &s.admission
	if buffer := s.declared.Buffer; a.blocked.Len() > 0 && buffer != nil && buffer.OnFull != scenario.Block && s.bufferBinds() {
		s.line.Set(&a.patience, max(s.line.At, a.blocked.Front().at+buffer.Wait))
	} else {
		s.line.Cancel(&a.patience)
	}
}

// bufferBinds reports whether it is the buffer that keeps senders waiting, and not a bound.
func (s *Subscription) bufferBinds() bool { return !s.admission.waits || s.bufferFull() }

// overflow does what the buffer does when it is full and will wait no longer.
func (s *Subscription) overflow(l *member.Lease) {
	buffer, a := s.declared.Buffer, &s.admission
	switch buffer.OnFull {
	case scenario.DropNewest:
		s.turnAway(l, ledger.Dropped, "buffer full: drop_newest")
	case scenario.RejectNewest:
		s.turnAway(l, ledger.Rejected, "buffer full: reject")
	case scenario.DropOldest:
		const cause = "buffer full: drop_oldest"
		if s.model != nil && s.model.DropOldest(cause) || s.model == nil && s.seats[0].member.DropOldest(cause) {
			s.enter(l)
		} else {
			s.turnAway(l, ledger.Dropped, cause)
		}
	case scenario.Disconnect:
		a.cutUntil = s.plan.Deadline + 1
		what, until := fmt.Sprintf("disconnected: its buffer of %d was full", buffer.Limit), time.Duration(0)
		if buffer.Reconnect > 0 {
			a.cutUntil = s.line.At + buffer.Reconnect
			until = a.cutUntil
		}
		s.incident(report.Outage, s.line.At, until, what)
		for s.seats[0].member.DropOldest(s.absence()) {
		}
		s.enter(l)
	}
}
