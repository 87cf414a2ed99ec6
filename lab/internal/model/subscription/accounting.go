package subscription

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// accounting is a member's owner: it tells the ledger and the gauges what happened.
type accounting struct{ *Subscription }

func (a accounting) Wake() { a.dispatch() }

func (a accounting) Taken(l *member.Lease) (owedSince time.Duration) {
	if l.Kind != member.First {
		a.Redelivered(l)
		return l.Due
	}
	return a.ledger.Start(a.line.Now, l.Message)
}

func (a accounting) Redelivered(l *member.Lease) {
	a.ledger.Duplicate(l.Message)
	a.history.accounts[l.Class].Redeliveries++
}

func (a accounting) Settle(l *member.Lease, ending member.Ending) {
	if a.end(l.Message, ending.Outcome, ending.Cause); ending.Handled {
		a.aged(l.Message, ending.OwedSince)
	}
}

func (a accounting) Crashed() { a.resetController() }

func (a accounting) Began(l *member.Lease, attempt int) {
	if attempt == 1 && l.Kind == member.First {
		a.gauges.started(a.line.Now - l.Due)
	}
}

func (a accounting) Handled(took time.Duration, events, room int) {
	a.gauges.handled(took, events, room)
}

func (a accounting) StoodStill(d time.Duration) { a.gauges.stoodStill(d) }

func (a accounting) Faulted(at, until time.Duration, what string) { a.incident(at, until, what) }

func (a accounting) Stored(l *member.Lease) {
	a.gauges.phase.admitted++
	a.history.accounts[l.Class].DurableAdmitted++
}

func (a accounting) NotStored(l *member.Lease) {
	a.ledger.Violate(a.line.Now, l.Message, report.NotStored)
}

func (a accounting) StoreFailed(err error) {
	a.Note("store: " + err.Error())
	a.gauges.phase.storeErrors++
}

// checkIn reports whether a delivery is the first of its event.
func (s *Subscription) checkIn(m schedule.Message) bool {
	s.history.lastMoved = s.line.Now
	switch s.ledger.Arrive(s.line.Now, m) {
	case ledger.First:
		s.gauges.arrived()
		return true
	case ledger.Repeat:
		s.ledger.Duplicate(m)
		// Only a durable class has an idempotency record to stop a second effect.
		if !s.classes[m.Class].durable {
			s.ledger.Violate(s.line.Now, m, report.RepeatedEffect)
		}
	}
	return false
}

// ArrivedLate records how long the lab itself kept some events from arriving.
func (s *Subscription) ArrivedLate(by time.Duration) { s.gauges.phase.lateness.Record(by) }

// completeAtOnce is all that a member would report of an event that took no time.
func (s *Subscription) completeAtOnce(m schedule.Message) {
	owedSince := s.ledger.Start(s.line.Now, m)
	s.gauges.started(s.line.Now - m.Due)
	s.gauges.handled(0, 1, 1)
	s.end(m, ledger.Completed, "")
	s.aged(m, owedSince)
}

// end gives an event its outcome.
func (s *Subscription) end(m schedule.Message, outcome ledger.Outcome, cause string) {
	if outcome != ledger.Rejected && s.member.InMemoryOnly(m) {
		s.history.accounts[m.Class].MemoryOnly++
	}
	s.ledger.End(s.line.Now, m, outcome, cause)
	if outcome == ledger.Completed {
		s.gauges.window.completed++
	}
}

// aged measures an event that a worker has finished with.
func (s *Subscription) aged(m schedule.Message, owedSince time.Duration) {
	s.gauges.ended(m, s.line.Now-m.Due)
	if s.classes[m.Class].state {
		s.gauges.stale(m.Class, s.line.Now-owedSince)
	}
}

// holdings names every event that the subscriber can show, some of them twice.
func (s *Subscription) holdings(found func(id uint32)) {
	s.heldByMember(found)
	for send := range s.admission.blocked.Iter() {
		found(send.message.ID)
	}
}

func (s *Subscription) heldByMember(found func(id uint32)) {
	s.member.Each(func(m schedule.Message, _ member.Place) { found(m.ID) })
}
