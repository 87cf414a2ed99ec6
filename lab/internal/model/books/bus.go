package books

import (
	"cmp"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Bus is the account of what an outside bus delivers and says. It believes nothing that it can check.
type Bus struct {
	books      *Books
	heardAt    time.Duration
	passedOver time.Duration      // when the last event of an absence that it delivered was due
	remaining  []schedule.Message // that it says it still holds

	// As of when the run stopped.
	excused    bool // it had reason to be waiting
	quietSince time.Duration
}

var declarable = map[bus.Outcome]ledger.Outcome{
	bus.Replaced: ledger.Replaced, bus.Rejected: ledger.Rejected, bus.Sampled: ledger.Sampled, bus.Stale: ledger.Stale,
}

// Identify takes only the ID of an event, and compares the rest with what was published.
// It reports whether the event is for this subscriber.
//
// A delivery has lapsed if it comes long after its subscription was ended. Otherwise an event of an
// absence is no fault of the bus, since the subscriber leaves only once it has caught up, and returns early.
func (a *Bus) Identify(e *bus.Event, lapsed bool) (_ schedule.Message, ours bool) {
	b := a.books
	m, standing := b.ledger.Lookup(b.line.Now, schedule.Ref(e.ID))
	known := standing == ledger.Open
	if standing == ledger.Forgotten {
		m, known = b.cfg.Envelopes.Message(*e)
	}
	switch {
	case !known:
		a.Foreign()
	case !b.reception.Classes[m.Class]:
		b.Violate(m, report.NotOwed)
	case b.classes[m.Class].byPublisher: // the bus's copy is for other subscribers
	default:
		if !b.cfg.Envelopes.Intact(e, &m) {
			b.Violate(m, report.Corrupted)
		}
		if ours = !b.reception.AwayAt(m.Due); !ours && lapsed {
			b.Violate(m, report.NotOwed)
		} else if !ours {
			a.heardAt, a.passedOver = b.line.Now, max(a.passedOver, m.Due)
		}
	}
	return m, ours
}

// Foreign counts a message that is no event of this run.
func (a *Bus) Foreign() { a.books.gauges.phase.foreign++ }

// HasDelivered reports whether the bus has nothing more to deliver from before an absence.
func (a *Bus) HasDelivered(before time.Duration) bool {
	b := a.books
	inOrder := b.plan.Scenario.GuaranteeOf(b.declared.Subscriber).Order == scenario.ByClass && len(b.declared.Topics) <= 1 && len(b.plan.Streams) == 1
	return !b.ledger.Awaits(before) || inOrder && a.passedOver >= max(before, 1)
}

// Remaining takes a stopped queue's word for what it still holds, or why it could not be asked.
func (a *Bus) Remaining(ids []uint64, err error) {
	if b := a.books; err != nil {
		b.Incidents.Add(report.NoInventory, b.line.Now, 0, ledger.Cause("the bus could not say what it still holds: "+err.Error()))
	}
	for _, id := range ids {
		if m, standing := a.books.ledger.Lookup(a.books.line.Now, schedule.Ref(id)); standing == ledger.Open {
			a.remaining = append(a.remaining, m)
		}
	}
}

// Declare takes a bus's word for what it did not deliver. A rejection is late unless its
// publisher can still be told of it; ID 0 stands for those that the bus does not know.
// An event that it calls dead-lettered is for the backlog to judge, if it was delivered or
// may have gone to a member that was leaving.
func (a *Bus) Declare(loss bus.Loss, inTime func(id uint64) bool, deadLetter func(schedule.Message)) {
	b, now := a.books, a.books.line.Now
	a.heardAt = now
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
		switch m, standing := b.ledger.Lookup(now, schedule.Ref(id)); {
		case standing == ledger.Unknown:
			b.Incidents.Note("the bus declared the loss of an ID that was never published")
		case !slices.Contains(b.reception.Streams, m.Stream), standing == ledger.Open && b.classes[m.Class].byPublisher:
		case loss.Outcome == bus.DeadLettered && (b.ledger.Arrived(m) || b.shared && standing == ledger.Open):
			deadLetter(m)
		default:
			b.ledger.Declare(now, m, outcomeOf(id), cause)
		}
	}
	if loss.Count > 0 {
		b.ledger.DeclareCount(int64(loss.Count), outcomeOf(0), cause)
	}
}

// Refuse notes that Publish failed for an event. It may come all the same, so it has
// its outcome only when the books close, but from now on nobody waits for it.
func (a *Bus) Refuse(m schedule.Message, err error) {
	switch b := a.books; {
	case !b.Takes(&m):
	case m.Stream == 0:
		b.ledger.Refuse(m)
	default: // the stage has acknowledged the event before it, so nobody will be told
		b.Expect(m, ledger.Dropped, ledger.Cause("the stage's Publish failed: "+err.Error()))
	}
}

// Stop is called when the run stops, with whether the bus had reason to be waiting.
func (a *Bus) Stop(excused bool) { a.excused, a.quietSince = excused, a.heardAt }
