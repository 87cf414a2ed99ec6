package ledger

import (
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// bitmap has one bit for each message of a page.
type bitmap [schedule.PageSize / 64]uint64

func (b *bitmap) has(slot uint32) bool { return b[slot/64]&(1<<(slot%64)) != 0 }
func (b *bitmap) set(slot uint32)      { b[slot/64] |= 1 << (slot % 64) }
func (b *bitmap) unset(slot uint32)    { b[slot/64] &^= 1 << (slot % 64) }

type page struct {
	*schedule.Page
	unended int
	missed  bool // some bit of lost is set

	owed, arrived, started, ended bitmap

	parked  bitmap // it arrived, and the subscriber has it no longer; it may come again
	last    bitmap // it will not be sent again
	refused bitmap // nobody waits for it, which is not yet an outcome
	lost    bitmap // the bus lost it
	found   bitmap // during an audit
}

// stream is the pages of one stream of the plan that still have an ID without an outcome.
type stream struct {
	*Ledger
	index uint8   // in Plan.Streams
	whole bool    // every ID is owed
	first int     // the index of pages[0]
	pages []*page // nil where every ID has ended
	spare *page

	lanes   lanes[lane]
	started lanes[uint32] // the highest ID that was handed over
	warmth  uint32        // keeps the compiler from dropping the reads of warm

	served  []uint32      // by class: the IDs up to here have no update waiting
	lastDue time.Duration // of the first event on the furthest page
	passed  uint32        // the IDs up to here have fallen due
	highest []uint32      // by class, of the IDs that have arrived
}

// find returns the page of an ID that the plan has, or nil if all of that page has ended.
func (s *stream) find(id uint32) (*page, uint32) {
	index := int((id - 1) / schedule.PageSize)
	for index >= s.first+len(s.pages) {
		s.turnPage()
	}
	if index < s.first {
		return nil, 0
	}
	return s.pages[index-s.first], (id - 1) % schedule.PageSize
}

func (s *stream) message(p *page, slot uint32) schedule.Message {
	return s.plan.On(s.index, p.Messages[slot])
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
	*p = page{Page: messages, unended: len(messages.Messages)}
	s.pages, s.spare, s.lastDue = append(s.pages, p), nil, messages.Messages[0].Due
	if s.whole {
		for word := range p.owed {
			p.owed[word] = ^uint64(0)
		}
		return
	}
	for slot, m := range messages.Messages {
		if !s.plan.Reaches(s.Subscriber, s.index, m) {
			s.settle(p, uint32(slot))
		} else if s.index == 0 {
			p.owed.set(uint32(slot))
		}
	}
}

const (
	warmEvery   = 32      // events
	cachedLanes = 1 << 13 // so few stay in the cache anyway
)

// warm brings what the next events will need into the processor's cache. With many keys each
// of them misses it, and in one loop the misses overlap.
func (s *stream) warm(p *page, slot uint32) {
	messages := p.Messages[slot:min(int(slot)+warmEvery, len(p.Messages))]
	var sum uint32
	for i := range messages {
		sum += *s.started.at(messages[i].Lane)
	}
	if s.warmth = sum; s.Upcoming != nil {
		s.Upcoming(messages)
	}
}

// settle marks an ID as ended, and gives up its page if that was the last.
func (s *stream) settle(p *page, slot uint32) {
	p.ended.set(slot)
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
	if p.missed {
		s.findGaps(p)
	}
	if s.owed == nil {
		return
	}
	for slot := range uint32(len(p.Messages)) {
		if m := s.message(p, slot); p.owed.has(slot) {
			s.owed[s.plan.PhaseOf(m.ID)].Count(m)
		}
	}
}

// where yields, in order of stream and ID, the messages whose bits pick chooses from
// each word of each open page. The caller may end the message that it is given.
func (l *Ledger) where(pick func(p *page, word int) uint64) iter.Seq[schedule.Message] {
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

func (s *stream) where(pick func(p *page, word int) uint64) iter.Seq[schedule.Message] {
	return func(yield func(schedule.Message) bool) {
		for index := s.first; index < s.first+len(s.pages); index = max(index+1, s.first) {
			p := s.pages[index-s.first]
			for word := 0; p != nil && p.Page != nil && word < len(p.ended); word++ {
				for chosen := pick(p, word); chosen != 0 && p.Page != nil; chosen &= chosen - 1 {
					slot := word*64 + bits.TrailingZeros64(chosen)
					if slot < len(p.Messages) && !yield(s.message(p, uint32(slot))) {
						return
					}
				}
			}
		}
	}
}

func unended(p *page, word int) uint64   { return p.owed[word] &^ p.ended[word] }
func held(p *page, word int) uint64      { return p.arrived[word] &^ p.ended[word] &^ p.parked[word] }
func misplaced(p *page, word int) uint64 { return held(p, word) &^ p.found[word] }
