package books

import (
	"math/big"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Arrived enters a delivery, and marks its lease if it is a repeat. It reports whether
// the lease is to be handled, and if so must hear that it Ended.
func (b *Books) Arrived(l *lease.Lease) (wanted bool) {
	if b.Bus.heardAt = b.line.Now; b.waits.Due(b.line.At, b.gauges.queue.Value()) {
		b.lookOnArrival(&l.Message)
	}
	arrival := b.ledger.Arrive(b.line.Now, &l.Message)
	if b.partitions.partitioner != nil {
		l.Partition = b.partitions.partitioner.Of(&l.Message)
	}
	switch arrival {
	case ledger.Disowned:
		return false
	case ledger.First:
		b.gauges.window.arrived++
		b.gauges.phase.queueFound.Record(b.gauges.queue.Value())
		b.partitions.lag(l.Partition, 1)
		for _, p := range b.poisons {
			if p.consider(l.Message) && b.firstPoison == 0 {
				b.firstPoison = l.Ref()
			}
		}
	default:
		if !b.repeated(l, arrival) {
			return false
		}
	}
	if b.line.Stopped() {
		b.stragglers = append(b.stragglers, l.Message)
		return false
	}
	return true
}

func (b *Books) repeated(l *lease.Lease, arrival ledger.Arrival) (wanted bool) {
	b.repeats++
	b.gauges.phase.arrivedAgain++
	l.Token, l.Kind = b.repeats, lease.Repeat
	if b.ledger.Redeliver(l.Message) && (b.shared || b.classes[l.Class].resent) {
		b.accounts[l.Class].Redeliveries++
	}
	switch {
	case arrival == ledger.Back || b.shared:
	case b.classes[l.Class].durable: // it has an idempotency record to stop a second effect
		b.ledger.Resolve(b.line.Now, &l.Message, ledger.Returned, "")
		return false
	case b.judgedOnArrival(l.Class):
		b.Violate(l.Message, report.RepeatedEffect)
	}
	return true
}

// judgedOnArrival reports whether a repeat is the bus's own doing, and so a breach of
// exactly-once even if it is then shed. Any other is one only if it completes.
func (b *Books) judgedOnArrival(class uint8) bool {
	return !b.shared && !b.classes[class].resent && b.repeats > 0
}

// LentAgain enters one more lease of an event that has arrived, which must be Ended too.
func (b *Books) LentAgain(l *lease.Lease) {
	b.ledger.Copy(l.Message)
	b.Redelivered(l)
}

// Redelivered says that a member starts again on a lease that it has.
func (b *Books) Redelivered(l *lease.Lease) {
	if b.ledger.Redeliver(l.Message) {
		b.accounts[l.Class].Redeliveries++
	}
}

// Deliveries returns how often an event without an outcome has been delivered, and zero for any other.
func (b *Books) Deliveries(m schedule.Message) int64 { return b.ledger.Deliveries(m) }

// Taken says that a worker has a lease. It returns when the oldest update that the
// event makes good was due, and whether no worker has had the event before.
func (b *Books) Taken(l *lease.Lease) (owedSince time.Duration, first bool) {
	if l.Kind >= lease.Replay {
		b.Redelivered(l)
		return l.Due, false
	}
	return b.ledger.Start(b.line.Now, &l.Message, l.Kind == lease.First)
}

// Began says that a handling of an event has begun, and whether it is the first.
func (b *Books) Began(l *lease.Lease, first bool) {
	b.accounts[l.Class].Deliveries++
	if b.gauges.window.deliveries++; first {
		b.gauges.window.started++
		b.gauges.phase.ageStart.Record(b.line.Now - l.Due)
	}
}

// Handled says that a handling of so many events is over, whatever came of it.
func (b *Books) Handled(took time.Duration, events int) {
	b.movedAt = b.line.Now
	b.gauges.work.Handled(events, b.gauges.room)
	b.gauges.phase.handler.Record(took)
}

// Ended ends a lease, and reports whether that completed its event.
func (b *Books) Ended(l *lease.Lease, ending lease.Ending) (completed bool) {
	over := b.ledger.Resolve(b.line.Now, &l.Message, ending.Outcome, ending.Cause)
	switch completed = ending.Outcome == ledger.Completed; {
	case over && completed:
		if b.effects == nil { // a handler that reports its effects is judged by those
			b.ledger.Repeated(l.Message)
		}
		if !b.judgedOnArrival(l.Class) {
			b.Violate(l.Message, report.RepeatedEffect)
		}
		return false
	case completed:
		b.gauges.window.completed++
	case over || !b.ledger.Over(l.Message): // another copy speaks for it
		return false
	}
	if ending.MemoryOnly && ending.Outcome != ledger.Rejected && ending.Outcome != ledger.Declined && !b.shared {
		b.accounts[l.Class].MemoryOnly++
	}
	if ending.Handled {
		b.gauges.ended(&l.Message, b.line.Now-l.Due)
		if b.classes[l.Class].state {
			b.gauges.stale(l.Class, b.line.Now-ending.OwedSince)
		}
	}
	return completed
}

// overran stands for a RepeatedEffect that an ack deadline brought about, until the books close.
const overran report.Breach = "overran"

// HandledAgain says that a handling succeeded after another of the same lease had ended it.
func (b *Books) HandledAgain(m schedule.Message) {
	if b.effects == nil {
		b.ledger.Repeated(m)
		b.Violate(m, overran)
	}
}

// Expect gives an event an outcome that holds unless a lease of it is yet completed.
func (b *Books) Expect(m schedule.Message, outcome ledger.Outcome, cause string) {
	b.ledger.Expect(b.line.Now, m, outcome, cause)
}

// LeavePending takes an event whose sender the run's end cut short, unless it has come already.
func (b *Books) LeavePending(m schedule.Message) {
	if b.Takes(&m) && !b.ledger.Over(m) && !b.ledger.Arrived(m) {
		b.stragglers = append(b.stragglers, m)
	}
}

// Effect records that a user's handler says it has made an event take effect.
func (b *Books) Effect(m schedule.Message) {
	if b.effects == nil {
		b.effects = make([]big.Int, len(b.plan.Streams))
	}
	b.accounts[m.Class].Effects++
	if done := &b.effects[m.Stream]; done.Bit(int(m.ID)) == 1 {
		b.Violate(m, report.DoubleEffect)
	} else {
		done.SetBit(done, int(m.ID), 1)
	}
}

// Stored says that a store has acknowledged an event.
func (b *Books) Stored(l *lease.Lease) {
	b.gauges.phase.admitted++
	b.accounts[l.Class].DurableAdmitted++
}

// StoreFailed records a store's error.
func (b *Books) StoreFailed(err error) {
	b.Incidents.Note("store: " + err.Error())
	b.gauges.phase.storeErrors++
}
