package ledger

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// unsettled is what is known of an event that has no outcome, and is not simply in one
// place: there are several copies of it, or it has gone and may come again.
type unsettled struct {
	copies  int32 // besides the first
	repeats int64

	// What becomes of it if nothing better does.
	expected bool
	outcome  Outcome
	cause    string
	at       time.Duration
	phase    int
}

func (l *Ledger) keep(m schedule.Message, u unsettled) {
	if l.unsettled == nil {
		l.unsettled = map[schedule.Ref]unsettled{}
	}
	l.unsettled[m.Ref()] = u
}

// Copy records one more copy of an event that has arrived.
func (l *Ledger) Copy(m schedule.Message) {
	if marks, id := l.find(m); !marks.ended.has(id) {
		u := l.unsettled[m.Ref()]
		if !l.unpark(marks, id, u) {
			u.copies++
		}
		l.keep(m, u)
	}
}

func (l *Ledger) unpark(marks *marks, id ids, u unsettled) bool {
	if !marks.parked.has(id) {
		return false
	}
	marks.parked &^= id
	if l.held++; !u.expected {
		l.returned--
	}
	return true
}

func (l *Ledger) forget(m schedule.Message, marks *marks, id ids) {
	l.unpark(marks, id, l.unsettled[m.Ref()])
	if delete(l.unsettled, m.Ref()); len(l.unsettled) == 0 {
		l.unsettled = nil // a map keeps its buckets
	}
}

// Resolve says what became of one copy of an event, and reports whether the event had
// ended before. A completion ends it. Any other outcome does so only once no copy is
// left and none can come.
func (l *Ledger) Resolve(now time.Duration, m *schedule.Message, outcome Outcome, cause string) (over bool) {
	s := l.streams[m.Stream]
	marks, id := s.marksOf(m.ID)
	if marks.ended.has(id) {
		return true
	}
	if outcome == Completed || l.unsettled == nil && outcome != Returned && l.final(m.Class, outcome, marks, id) {
		s.end(now, m, marks, id, outcome, cause, l.Counts.phase)
	} else {
		l.resolveCopy(now, *m, outcome, cause)
	}
	return false
}

func (l *Ledger) resolveCopy(now time.Duration, m schedule.Message, outcome Outcome, cause string) {
	marks, id := l.find(m)
	switch u := l.expect(now, l.unsettled[m.Ref()], outcome, cause); {
	case u.copies > 0:
		u.copies--
		l.keep(m, u)
	case u.expected && l.final(m.Class, u.outcome, marks, id):
		l.End(now, m, u.outcome, u.cause)
	default:
		marks.parked |= id
		if l.held--; !u.expected {
			l.returned++
		}
		l.keep(m, u)
	}
}

func (l *Ledger) final(class uint8, outcome Outcome, marks *marks, id ids) bool {
	return (!l.classes[class].resent || marks.last.has(id)) && (outcome != Dropped || !l.Patient)
}

// expect lets no later mishap hide that an event was reported as failed.
func (l *Ledger) expect(now time.Duration, u unsettled, outcome Outcome, cause string) unsettled {
	if outcome != Returned && (!u.expected || u.outcome != Failed) {
		u.expected, u.outcome, u.cause, u.at, u.phase = true, outcome, cause, now, l.Counts.phase
	}
	return u
}

// Expect gives an event an outcome that holds unless a copy of it is yet completed.
func (l *Ledger) Expect(now time.Duration, m schedule.Message, outcome Outcome, cause string) {
	switch marks, id := l.find(m); {
	case marks.ended.has(id) || !marks.owed.has(id):
	case marks.arrived.has(id):
		l.Copy(m)
		l.Resolve(now, &m, outcome, cause)
	default:
		l.Refuse(m)
		l.keep(m, l.expect(now, l.unsettled[m.Ref()], outcome, cause))
	}
}

// GiveUp says that every copy of an event that its sender will send has arrived.
func (l *Ledger) GiveUp(m schedule.Message) {
	if marks, id := l.find(m); !marks.ended.has(id) {
		marks.last |= id
		if l.unsettled[m.Ref()].expected && marks.parked.has(id) {
			l.Conclude(m)
		}
	}
}

// Redeliver counts a repeat delivery, and reports whether it is a duplicate. It is none if
// the event went back to the bus before any worker had it.
func (l *Ledger) Redeliver(m schedule.Message) (isDuplicate bool) {
	if marks, id := l.find(m); !marks.ended.has(id) {
		u := l.unsettled[m.Ref()]
		u.repeats++
		if l.keep(m, u); !marks.started.has(id) && u.copies == 0 && !u.expected {
			return false
		}
		if most := &l.evidence.mostDelivered; u.repeats >= most.Deliveries {
			most.ID, most.Deliveries = uint64(m.Ref()), u.repeats+1
		}
	}
	l.Counts.tallies[l.Counts.phase].count(m.Scope, duplicate)
	return true
}

// GivenUp reports whether an event has failed, unless a copy of it is yet completed.
func (l *Ledger) GivenUp(m schedule.Message) bool {
	u := l.unsettled[m.Ref()]
	return u.expected && u.outcome == Failed
}

// Deliveries returns how often an event without an outcome has been delivered, and zero for any other.
func (l *Ledger) Deliveries(m schedule.Message) int64 {
	if !l.Arrived(m) || l.Over(m) {
		return 0
	}
	return 1 + l.unsettled[m.Ref()].repeats
}

// MostDelivered names the event that came most often before it ended, if any came twice.
func (l *Ledger) MostDelivered() *report.Repeated {
	if most := l.evidence.mostDelivered; most.Deliveries > 0 {
		return &most
	}
	return nil
}

// InBus returns how many events have gone back to a bus that is yet to deliver them again.
func (l *Ledger) InBus() int64 { return l.returned }
