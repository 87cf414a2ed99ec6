package ledger

import (
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// ids is a set among 64 consecutive IDs.
type ids uint64

const allIDs = ^ids(0)

func (s ids) has(id ids) bool { return s&id != 0 }

// marks are what is known of 64 consecutive IDs. They lie together, so that an event touches little memory.
type marks struct {
	owed, arrived, started, ended ids

	parked  ids // it arrived, and the subscriber has it no longer; it may come again
	last    ids // it will not be sent again
	refused ids // nobody waits for it, which is not yet an outcome
	lost    ids // the bus lost it
	found   ids // during an audit
}

type page struct {
	*schedule.Page
	marks   [schedule.PageSize / 64]marks
	unended int // of those marks
}

// at takes an ID of the page.
func (p *page) at(id uint32) (*marks, ids) {
	return &p.marks[(id-1)%schedule.PageSize/64], 1 << ((id - 1) % 64)
}

// stream is the pages of one stream of the plan that still have an ID without an outcome.
type stream struct {
	*Ledger
	index uint8   // in Plan.Streams
	whole bool    // every ID is owed
	first int     // the index of pages[0]
	pages []*page // nil where every ID has ended
	spare *page
	gone  marks // stands for those of any such page

	lanes   lanes[lane]
	started lanes[uint32] // the highest ID that was handed over
	warmth  uint32        // keeps the compiler from dropping the reads of warm

	served  []uint32      // by class: the IDs up to here have no update waiting
	lastDue time.Duration // of the first event on the furthest page
	passed  uint32        // the IDs up to here have fallen due
	highest []uint32      // by class, of the IDs that have arrived
}

// page returns that of an ID that the plan has, or nil if all of it has ended.
func (s *stream) page(id uint32) *page {
	for id > s.opened() {
		s.turnPage()
	}
	return s.openedPage(id)
}

func (s *stream) openedPage(id uint32) *page {
	if index := int((id-1)/schedule.PageSize) - s.first; index >= 0 {
		return s.pages[index]
	}
	return nil
}

// find returns the marks of an ID that the plan has, and which of their IDs it is.
func (s *stream) find(id uint32) (*marks, ids) {
	for id > s.opened() {
		s.turnPage()
	}
	return s.marksOf(id)
}

// marksOf is find for an ID that has been found before.
func (s *stream) marksOf(id uint32) (*marks, ids) {
	if p := s.openedPage(id); p != nil {
		return p.at(id)
	}
	return &s.gone, 1
}

func (s *stream) message(p *page, id uint32) schedule.Message {
	return s.plan.On(s.index, p.Messages[(id-1)%schedule.PageSize])
}

// opened returns how many IDs are on the pages opened so far.
func (s *stream) opened() uint32 { return uint32(s.first+len(s.pages)) * schedule.PageSize }

// turnPage ends at once the IDs that will never be owed. Those of a stage are owed
// only once the event before them is complete.
func (s *stream) turnPage() {
	p := s.spare
	if p == nil {
		p = new(page)
	}
	messages := s.Log.Open(s.first + len(s.pages))
	*p = page{Page: messages, unended: (len(messages.Messages) + 63) / 64}
	s.pages, s.spare, s.lastDue = append(s.pages, p), nil, messages.Messages[0].Due
	for i := range p.marks {
		p.marks[i].ended = allIDs << max(0, len(messages.Messages)-64*i) // past the last ID of all
		if s.whole {
			p.marks[i].owed = allIDs
		}
	}
	if s.whole {
		return
	}
	for _, m := range messages.Messages {
		if marks, id := p.at(m.ID); !s.plan.Reaches(s.Subscriber, s.index, m) {
			s.settle(m.ID, marks, id)
		} else if s.index == 0 {
			marks.owed |= id
		}
	}
}

const (
	warmEvery   = 32      // events
	cachedLanes = 1 << 13 // so few stay in the cache anyway
)

// warm brings what the next events will need into the processor's cache. With many keys each
// of them misses it, and in one loop the misses overlap.
func (s *stream) warm(from uint32) {
	messages := s.openedPage(from).Messages[(from-1)%schedule.PageSize:]
	messages = messages[:min(warmEvery, len(messages))]
	var sum uint32
	for i := range messages {
		sum += *s.started.at(messages[i].Lane)
	}
	if s.warmth = sum; s.Upcoming != nil {
		s.Upcoming(messages)
	}
}

// settle marks an ID as ended, and gives up its page if that was the last.
func (s *stream) settle(number uint32, marks *marks, id ids) {
	if marks.ended |= id; marks.ended == allIDs {
		s.countDown(s.openedPage(number))
	}
}

func (s *stream) countDown(p *page) {
	if p.unended--; p.unended > 0 {
		return
	}
	s.retire(p)
	s.pages[p.Index-s.first] = nil
	s.Log.Close(p.Page)
	p.Page, s.spare = nil, p
	done := 0
	for done < len(s.pages) && s.pages[done] == nil {
		done++
	}
	s.pages, s.first = slices.Delete(s.pages, 0, done), s.first+done
}

// retire takes from a page what outlasts it.
func (s *stream) retire(p *page) {
	if slices.ContainsFunc(p.marks[:], func(marks marks) bool { return marks.lost != 0 }) {
		s.findGaps(p)
	}
	if s.owed == nil {
		return
	}
	for _, m := range p.Messages {
		if marks, id := p.at(m.ID); marks.owed.has(id) {
			s.owed[s.plan.PhaseOf(m.ID)].Count(s.plan.On(s.index, m))
		}
	}
}

// pick chooses among some marks, whose first ID it is given.
type pick func(marks *marks, first uint32) ids

func unended(m *marks, _ uint32) ids   { return m.owed &^ m.ended }
func unseen(m *marks, _ uint32) ids    { return ^(m.ended | m.arrived | m.refused) }
func held(m *marks, _ uint32) ids      { return m.arrived &^ m.ended &^ m.parked }
func misplaced(m *marks, _ uint32) ids { return held(m, 0) &^ m.found }

// where yields the messages that are picked from the open pages, in order of stream and ID.
// The caller may end the message that it is given.
func (l *Ledger) where(pick pick) iter.Seq[schedule.Message] {
	return func(yield func(schedule.Message) bool) {
		for _, s := range l.open {
			for m := range s.where(pick) {
				if !yield(m) {
					return
				}
			}
		}
	}
}

func (s *stream) where(pick pick) iter.Seq[schedule.Message] {
	return func(yield func(schedule.Message) bool) {
		for index := s.first; index < s.first+len(s.pages); index = max(index+1, s.first) {
			p := s.pages[index-s.first]
			for i := 0; p != nil && p.Page != nil && i < len(p.marks); i++ {
				first := uint32(index*schedule.PageSize + 64*i + 1)
				for chosen := pick(&p.marks[i], first); chosen != 0 && p.Page != nil; chosen &= chosen - 1 {
					if !yield(s.message(p, first+uint32(bits.TrailingZeros64(uint64(chosen))))) {
						return
					}
				}
			}
		}
	}
}
