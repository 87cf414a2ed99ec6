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

// book is the pages of one stream that still have an ID without an outcome.
type book struct {
	*Ledger
	stream uint8
	whole  bool    // every ID is owed
	first  int     // the index of pages[0]
	pages  []*page // nil where every ID has ended
	spare  *page
	lanes  lanes

	served  []uint32      // by class: the IDs up to here have no update waiting
	lastDue time.Duration // of the first event on the furthest page
	passed  uint32        // the IDs up to here have fallen due
	highest []uint32      // by class, of the IDs that have arrived
}

// find returns the page of an ID that the plan has, or nil if all of that page has ended.
func (b *book) find(id uint32) (*page, uint32) {
	index := int((id - 1) / schedule.PageSize)
	for index >= b.first+len(b.pages) {
		b.turnPage()
	}
	if index < b.first {
		return nil, 0
	}
	return b.pages[index-b.first], (id - 1) % schedule.PageSize
}

func (b *book) message(p *page, slot uint32) schedule.Message {
	return b.plan.On(b.stream, p.Messages[slot])
}

// opened returns how many IDs are on the pages opened so far.
func (b *book) opened() uint32 { return uint32(b.first+len(b.pages)) * schedule.PageSize }

// turnPage ends at once the IDs that will never be owed. Those of a stage are owed
// only once the event before them is complete.
func (b *book) turnPage() {
	p := b.spare
	if p == nil {
		p = new(page)
	}
	messages := b.Log.Open(b.first + len(b.pages))
	*p = page{Page: messages, unended: len(messages.Messages)}
	b.pages, b.spare, b.lastDue = append(b.pages, p), nil, messages.Messages[0].Due
	if b.whole {
		for word := range p.owed {
			p.owed[word] = ^uint64(0)
		}
		return
	}
	for slot, m := range messages.Messages {
		if !b.plan.Reaches(b.Subscriber, b.stream, m) {
			b.settle(p, uint32(slot))
		} else if b.stream == 0 {
			p.owed.set(uint32(slot))
		}
	}
}

// settle marks an ID as ended, and gives up its page if that was the last.
func (b *book) settle(p *page, slot uint32) {
	p.ended.set(slot)
	if p.unended--; p.unended > 0 {
		return
	}
	b.retire(p)
	b.pages[p.Index-b.first] = nil
	b.Log.Close(p.Page)
	p.Page, b.spare = nil, p
	done := 0
	for done < len(b.pages) && b.pages[done] == nil {
		done++
	}
	b.pages, b.first = slices.Delete(b.pages, 0, done), b.first+done
}

// retire takes from a page what outlasts it.
func (b *book) retire(p *page) {
	if p.missed {
		b.findGaps(p)
	}
	if b.owed == nil {
		return
	}
	for slot := range uint32(len(p.Messages)) {
		if m := b.message(p, slot); p.owed.has(slot) {
			b.owed[b.plan.PhaseOf(m.ID)].Count(m)
		}
	}
}

// where yields, in order of stream and ID, the messages whose bits pick chooses from
// each word of each open page. The caller may end the message that it is given.
func (l *Ledger) where(pick func(p *page, word int) uint64) iter.Seq[schedule.Message] {
	return func(yield func(schedule.Message) bool) {
		for _, b := range l.open {
			for m := range b.where(pick) {
				if !yield(m) {
					return
				}
			}
		}
	}
}

func (b *book) where(pick func(p *page, word int) uint64) iter.Seq[schedule.Message] {
	return func(yield func(schedule.Message) bool) {
		for index := b.first; index < b.first+len(b.pages); index = max(index+1, b.first) {
			p := b.pages[index-b.first]
			for word := 0; p != nil && p.Page != nil && word < len(p.ended); word++ {
				for chosen := pick(p, word); chosen != 0 && p.Page != nil; chosen &= chosen - 1 {
					slot := word*64 + bits.TrailingZeros64(chosen)
					if slot < len(p.Messages) && !yield(b.message(p, uint32(slot))) {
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
