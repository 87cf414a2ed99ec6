package station

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

type faults struct {
	stalls, crashes int // under way
	stalledUntil    time.Duration
}

func (s *Station) scheduleFaults() {
	for _, f := range s.member.Faults {
		end := f.At + f.Stall + f.Crash
		what, begin, over := "stall", func() { s.stall(end) }, func() { s.faults.stalls-- }
		switch {
		case f.Crash > 0:
			what, begin, over = "crash", s.crash, func() { s.faults.crashes-- }
		case f.Layer == scenario.Connection && s.cfg.Socket:
			what, begin, over = "connection stall", func() {}, func() {}
		case f.Layer == scenario.Connection:
			what = "stall (of the handler: this bus has no connection)"
		}
		s.alarms.set(&alarm{rank: faultRank, ring: func() { s.incident(f.At, end, what); begin() }}, f.At)
		s.alarms.set(&alarm{rank: faultEndRank, ring: func() { s.history.lastMoved = s.now; over() }}, end)
	}
}

func (s *Station) paused() bool { return s.faults.stalls > 0 || s.faults.crashes > 0 }

// ConnectionStall returns how much longer the bus must leave its socket unread. It
// looks at nothing that changes, so any goroutine may ask.
func (s *Station) ConnectionStall(now time.Duration) (left time.Duration) {
	for _, f := range s.member.Faults {
		if f.Layer == scenario.Connection && f.At <= now {
			left = max(left, f.At+f.Stall-now)
		}
	}
	return left
}

// stall freezes the service times under way. A user's handler cannot be frozen: it
// finishes its call, and gets no other.
func (s *Station) stall(until time.Duration) {
	delay := until - max(s.at, s.faults.stalledUntil)
	s.faults.stalls++
	s.faults.stalledUntil = max(s.faults.stalledUntil, until)
	for _, hand := range s.crew.hands.all {
		if hand.finish.armed() && delay > 0 {
			s.alarms.set(&hand.finish, hand.finish.at+delay)
		}
	}
}

// crash wipes the subscriber's memory. Only its store is left.
func (s *Station) crash() {
	s.faults.crashes++
	var inMemory []schedule.Message
	s.eachInMemory(func(m schedule.Message) { inMemory = append(inMemory, m) })
	slices.SortFunc(inMemory, byID)
	for _, m := range inMemory {
		s.wipe(m)
	}
	s.dismissCrew()
	if s.controller != nil && s.controller.Controlled() {
		s.modeChanged(report.Normal)
	}
	if err := s.openMailbox(); err != nil {
		panic("station: a mailbox that opened once did not open again: " + err.Error())
	}
	clear(s.gauges.waitingByTenant)
	s.vault.crashed()
}

func (s *Station) wipe(m schedule.Message) {
	switch {
	case s.vault.has(m.ID):
	case s.classes[m.Class].byPublisher: // still the publisher's to write
		s.vault.early = append(s.vault.early, m)
	default:
		s.end(m, ledger.Dropped, "lost in a crash")
	}
}

// dismissCrew abandons every task. A call of a user's handler runs on, to no effect.
func (s *Station) dismissCrew() {
	c := &s.crew
	for _, t := range c.tasks.all {
		s.alarms.cancel(&t.deadline)
		s.alarms.cancel(&t.backoff)
		if t.open || t.queued {
			t.open, t.queued = false, false
			s.recycle(t)
		}
	}
	for _, hand := range c.hands.all {
		if hand.finish.armed() {
			s.alarms.cancel(&hand.finish)
			s.emptyHand(hand, nil)
		}
	}
	for _, hand := range c.ready {
		s.emptyHand(hand, nil)
	}
	s.alarms.cancel(&c.batchDue)
	c.ready, c.redo, c.backingOff, c.batchOverdue = nil, nil, 0, false
}
