package subscription

import (
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

var declarable = map[bus.Outcome]ledger.Outcome{
	bus.Replaced: ledger.Replaced, bus.Rejected: ledger.Rejected, bus.Sampled: ledger.Sampled, bus.Stale: ledger.Stale,
}

// Deliver is Arrive for an event from an outside bus, which is believed in nothing
// but its ID: the rest is compared with what was published.
func (s *Subscription) Deliver(e bus.Event, envelopes *schedule.Envelopes, sender Sender) (blocked bool) {
	now := s.line.Now
	m, standing := s.ledger.Lookup(now, e.ID)
	known := standing == ledger.Open
	if standing == ledger.Forgotten {
		m.Class, known = s.plan.ClassIndex(e.Class)
	}
	switch {
	case !known:
		s.Foreign()
		return false
	case s.classes[m.Class].byPublisher:
		return false // the bus's copy is for other subscribers
	case standing == ledger.Open && !envelopes.Intact(e, m):
		s.ledger.Violate(now, m, report.Corrupted)
	}
	return s.Arrive(m, sender)
}

// Declare takes a bus's word for what it did not deliver.
func (s *Subscription) Declare(loss bus.Loss) {
	now := s.line.Now
	s.history.lastMoved = now
	outcome, ok := declarable[loss.Outcome]
	if !ok {
		outcome = ledger.Dropped
	}
	cause := ledger.Cause(loss.Cause)
	if cause == "" {
		cause = "declared by the bus"
	}
	for _, id := range loss.IDs {
		switch m, standing := s.ledger.Lookup(now, id); {
		case standing == ledger.Unknown:
			s.Note("the bus declared the loss of an ID that was never published")
		case standing == ledger.Forgotten || !s.classes[m.Class].byPublisher:
			s.ledger.Declare(now, m, outcome, cause)
		}
	}
	if loss.Count > 0 {
		s.ledger.DeclareCount(int64(loss.Count), outcome, cause)
	}
}

// Refuse notes that Publish failed for an event. It may come all the same, so it is
// rejected only when the books close, but from now on nobody waits for it.
func (s *Subscription) Refuse(m schedule.Message) { s.ledger.Refuse(m) }

// Foreign counts a message that is no event of this run.
func (s *Subscription) Foreign() { s.gauges.phase.foreign++ }

// Note records a remark of the bus or the store.
func (s *Subscription) Note(what string) { s.incident(s.line.Now, 0, ledger.Cause(what)) }
