package subscription

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/group"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

var declarable = map[bus.Outcome]ledger.Outcome{
	bus.Replaced: ledger.Replaced, bus.Rejected: ledger.Rejected, bus.Sampled: ledger.Sampled, bus.Stale: ledger.Stale,
}

// identify believes nothing of an event from an outside bus but its ID: the rest is
// compared with what was published. It reports whether the event is for this subscriber.
func (s *Subscription) identify(e bus.Event) (_ schedule.Message, ours bool) {
	m, standing := s.ledger.Lookup(s.line.Now, schedule.Ref(e.ID))
	known := standing == ledger.Open
	if standing == ledger.Forgotten {
		m, known = s.cfg.Envelopes.Message(e)
	}
	switch {
	case !known:
		s.Foreign()
	case !s.reception.Classes[m.Class]:
		s.ledger.Violate(s.line.Now, m, report.NotOwed)
	case s.classes[m.Class].byPublisher: // the bus's copy is for other subscribers
	default:
		if !s.cfg.Envelopes.Intact(e, m) {
			s.ledger.Violate(s.line.Now, m, report.Corrupted)
		}
		return m, true
	}
	return m, false
}

// Deliver is Arrive for an event from an outside bus. It has lapsed if it comes long after
// its subscription was ended. Otherwise an event of an absence is no fault of the bus,
// since the subscriber leaves only once it has caught up, and returns early.
func (s *Subscription) Deliver(e bus.Event, lapsed bool, sender Sender) (blocked bool) {
	m, ours := s.identify(e)
	switch {
	case !ours:
	case !s.reception.AwayAt(m.Due):
		return s.Arrive(m, sender)
	case lapsed:
		s.ledger.Violate(s.line.Now, m, report.NotOwed)
	default:
		s.history.lastMoved, s.history.passedOver = s.line.Now, max(s.history.passedOver, m.Due)
	}
	return false
}

// MayLeave reports whether the bus has nothing more to deliver from before an absence.
func (s *Subscription) MayLeave(from time.Duration) bool {
	inOrder := s.guarantee.Order == scenario.ByClass && len(s.declared.Topics) <= 1 && len(s.plan.Streams) == 1
	return !s.ledger.Awaits(from) || inOrder && s.history.passedOver >= max(from, 1)
}

// Offer takes a delivery from an outside queue. One to a member that has gone, or is
// going, is left for the bus to deliver again.
func (s *Subscription) Offer(session group.Session, d bus.Delivery) {
	st := s.seats[session.Seat]
	if s.line.Stopped() || !s.outside.Current(session) || st.state != in {
		return
	}
	m, wanted := s.identify(d.Event)
	l := &member.Lease{Message: m}
	if !wanted || !s.checkIn(l) {
		s.outside.Dismiss(session, d)
		return
	}
	if l.Kind == member.First && s.outside.Shares(st.index, d.Partition) {
		s.ledger.Violate(s.line.Now, m, report.SharedPartition)
	}
	l.Token = s.outside.Accept(session, d)
	st.member.Offer(l)
	st.Wake()
}

// Assigned records which partitions an outside log has given a member.
func (s *Subscription) Assigned(seat int, partitions []int) {
	if s.line.Now > 0 && !s.line.Stopped() {
		s.incident(report.Rebalance, s.line.Now, 0, fmt.Sprintf("rebalance: member %d has %d of %d partitions", seat+1, len(partitions), len(s.gauges.partitions)))
	}
}

// Remaining takes a stopped queue's word for what it still holds, or why it could not be asked.
func (s *Subscription) Remaining(ids []uint64, err error) {
	if err != nil {
		s.incident(report.NoInventory, s.line.Now, 0, ledger.Cause("the bus could not say what it still holds: "+err.Error()))
	}
	for _, id := range ids {
		if m, standing := s.ledger.Lookup(s.line.Now, schedule.Ref(id)); standing == ledger.Open {
			s.history.remaining = append(s.history.remaining, m)
		}
	}
}

// Declare takes a bus's word for what it did not deliver. A rejection is late unless its
// publisher can still be told of it; ID 0 stands for those that the bus does not know.
func (s *Subscription) Declare(loss bus.Loss, inTime func(id uint64) bool) {
	now := s.line.Now
	s.history.lastMoved = now
	outcome, ok := declarable[loss.Outcome]
	if !ok {
		outcome = ledger.Dropped
	}
	outcomeOf := func(id uint64) ledger.Outcome {
		if outcome == ledger.Rejected && !inTime(id) {
			return ledger.RejectedLate
		}
		return outcome
	}
	cause := cmp.Or(ledger.Cause(loss.Cause), "declared by the bus")
	for _, id := range loss.IDs {
		switch m, standing := s.ledger.Lookup(now, schedule.Ref(id)); {
		case standing == ledger.Unknown:
			s.Note("the bus declared the loss of an ID that was never published")
		case !slices.Contains(s.reception.Streams, m.Stream), standing == ledger.Open && s.classes[m.Class].byPublisher:
		case loss.Outcome == bus.DeadLettered && s.ledger.Arrived(m): // or it never had its attempts
			if had := s.ledger.Deliveries(m); s.outside == nil || s.outside.MayGiveUp(had) {
				s.ledger.Foresee(now, m, ledger.Failed, member.DeadLettered)
			} else {
				s.ledger.Foresee(now, m, ledger.Dropped, "dead-lettered before it had its attempts")
			}
		default:
			s.ledger.Declare(now, m, outcomeOf(id), cause)
		}
	}
	if loss.Count > 0 {
		s.ledger.DeclareCount(int64(loss.Count), outcomeOf(0), cause)
	}
}

// Refuse notes that Publish failed for an event. It may come all the same, so it has
// its outcome only when the books close, but from now on nobody waits for it.
func (s *Subscription) Refuse(m schedule.Message, err error) {
	switch {
	case !s.Takes(m):
	case m.Stream == 0:
		s.ledger.Refuse(m)
	default: // the stage has acknowledged the event before it, so nobody will be told
		s.ledger.Foresee(s.line.Now, m, ledger.Dropped, ledger.Cause("the stage's Publish failed: "+err.Error()))
	}
}

// Foreign counts a message that is no event of this run.
func (s *Subscription) Foreign() { s.gauges.phase.foreign++ }
