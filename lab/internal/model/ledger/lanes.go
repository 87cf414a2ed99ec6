package ledger

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/rules/minheap"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// lane is what is remembered of one key of state.
type lane struct {
	owed        time.Duration // just after the oldest update that was shed and not yet made good was due
	handled     uint32
	final       uint32 // the highest ID that must be handled
	finalMillis uint32 // when that one ended
}

func (l *lane) owes() bool               { return l.owed > 0 }
func (l *lane) owedSince() time.Duration { return l.owed - 1 }

const lanesPerBlock = 32

// lanes hold something for each lane. They are made a block at a time, when first used.
type lanes[T any] []*[lanesPerBlock]T

func newLanes[T any](plan *schedule.Plan) lanes[T] {
	all := make(lanes[T], plan.Lanes/lanesPerBlock+1)
	for index := 0; plan.JudgesMemory() && index < plan.Lanes; index += lanesPerBlock {
		all.at(uint32(index))
	}
	return all
}

func (all lanes[T]) at(index uint32) *T {
	block := &all[index/lanesPerBlock]
	if *block == nil {
		*block = new([lanesPerBlock]T)
	}
	return &(*block)[index%lanesPerBlock]
}

// superseded is the lanes of a class that owe an update which was shed, oldest first.
// A lane that is made good stays in the heap until it comes to the top, or is swept out.
type superseded struct {
	heap  minheap.Heap[time.Duration, *lane]
	lanes int
}

func (s *superseded) add(l *lane, due time.Duration) {
	if l.owes() && l.owedSince() <= due {
		return
	}
	if !l.owes() {
		s.lanes++
	}
	if len(s.heap) > 2*s.lanes+lanesPerBlock {
		s.sweep()
	}
	l.owed = due + 1
	s.heap.Push(due, l)
}

func (s *superseded) sweep() {
	all := s.heap
	s.heap = all[:0]
	for _, item := range all {
		if item.Value.owedSince() == item.Key {
			s.heap.Push(item.Key, item.Value)
		}
	}
}

func (s *superseded) makeGood(l *lane) (owedSince time.Duration) {
	owedSince, l.owed = l.owedSince(), 0
	s.lanes--
	return owedSince
}

// oldest returns no more than now.
func (s *superseded) oldest(now time.Duration) time.Duration {
	if s.lanes == 0 {
		s.heap = nil
		return now
	}
	for s.heap[0].Value.owedSince() != s.heap[0].Key {
		s.heap.Pop()
	}
	return min(now, s.heap[0].Key)
}

// follow keeps track of which value of a key should be, and is, in force.
func (s *stream) follow(now time.Duration, m *schedule.Message, outcome Outcome, arrived bool) {
	lane := s.lanes.at(m.Lane)
	switch outcome {
	case Rejected:
		return
	case Completed:
		s.apply(lane, m.ID)
	case Pending: // it would have been handled in its turn
		lane.handled = max(lane.handled, m.ID)
	case Replaced, Sampled, Stale, Dropped:
		if m.ID > *s.started.at(m.Lane) {
			s.classes[m.Class].superseded.add(lane, m.Due)
		}
	}
	tolerated := s.guarantee.Delivery == scenario.AtMostOnce && (outcome == Dropped || outcome == Failed || outcome == Unaccounted && !arrived)
	if m.ID > lane.final && !tolerated {
		lane.final, lane.finalMillis = m.ID, uint32(now.Milliseconds())
	}
}

func (l *Ledger) apply(lane *lane, id uint32) {
	if id > lane.handled || !l.anyOrder {
		lane.handled = id
	}
}

// Repeated records that an event which had ended was handled again. An old value that is
// written twice overwrites a newer one like any other.
func (l *Ledger) Repeated(m schedule.Message) {
	if l.classes[m.Class].state && m.Seq > 0 { // of a forgotten ID the key may be unknown
		l.apply(l.streams[m.Stream].lanes.at(m.Lane), m.ID)
	}
}

// WouldRepeat records that a copy of an event, if that has ended, was still to be handled
// when the run stopped.
func (l *Ledger) WouldRepeat(m schedule.Message) {
	if l.classes[m.Class].state && m.Seq > 0 && l.Over(m) {
		lane := l.streams[m.Stream].lanes.at(m.Lane)
		lane.handled = max(lane.handled, min(m.ID, lane.final))
	}
}

func (s *stream) checkFinalValues() {
	for i, class := range s.plan.Classes {
		final := s.plan.On(s.index, schedule.Message{Scope: schedule.Scope{Class: uint8(i)}})
		for final.Lane = class.FirstLane; s.classes[final.Class].state && final.Lane < class.FirstLane+class.Lanes; final.Lane++ {
			if s.lanes[final.Lane/lanesPerBlock] == nil {
				final.Lane |= lanesPerBlock - 1
			} else if lane := s.lanes.at(final.Lane); lane.handled < lane.final {
				final.ID = lane.final
				s.Violate(time.Duration(lane.finalMillis)*time.Millisecond, final, report.LostFinalValue)
			}
		}
	}
}

// Staleness fills in, for each class of state, how long the oldest unserved
// update of any of its keys has waited.
func (l *Ledger) Staleness(now time.Duration, byClass []time.Duration) {
	for i := range l.classes {
		byClass[i] = 0
		if !l.classes[i].state {
			continue
		}
		since := l.classes[i].superseded.oldest(now)
		for _, s := range l.open {
			if s.index == 0 && l.plan.Classes[i].From == "" || s.index > 0 && int(l.plan.Streams[s.index].Class) == i {
				since = min(since, s.firstUnserved(uint8(i), now))
			}
		}
		byClass[i] = now - since
	}
}

// firstUnserved returns when the first update of a class that still waits was due, or
// now. One that is not here waits too, until a later one of its key is handed over,
// so a bus cannot hide a starved key by keeping or losing its updates.
func (s *stream) firstUnserved(class uint8, now time.Duration) time.Duration {
	for served := &s.served[class]; *served < s.plan.Events; *served++ {
		page := s.page(*served + 1)
		if page == nil {
			*served = min(*served|(schedule.PageSize-1), s.plan.Events-1)
			continue
		}
		m := &page.Messages[*served%schedule.PageSize]
		switch marks, id := page.at(m.ID); {
		case m.Due >= now:
			return now
		case marks.ended == allIDs:
			*served = min(*served|63, s.plan.Events-1)
		case s.index == 0 && m.Class != class || marks.ended.has(id):
		case marks.arrived.has(id) && !marks.parked.has(id), !marks.refused.has(id) && m.ID > *s.started.at(m.Lane):
			return m.Due
		}
	}
	return now
}
