package ledger

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// bitmap has one bit for each message of a page.
type bitmap [schedule.PageSize / 64]uint64

func (b *bitmap) has(slot uint32) bool { return b[slot/64]&(1<<(slot%64)) != 0 }
func (b *bitmap) set(slot uint32)      { b[slot/64] |= 1 << (slot % 64) }

type page struct {
	*schedule.Page
	arrived, ended bitmap
	refused        bitmap // Publish failed, which is not yet an outcome
	found          bitmap // during an audit
	unended        int
}

// book is the pages that still have an ID without an outcome.
type book struct {
	log   *schedule.Log
	first int     // the index of pages[0]
	pages []*page // nil where every ID has ended
	spare *page
}

// find returns the page of an ID that the plan has, or nil if all of that page has ended.
func (b *book) find(id uint32) (*page, uint32) {
	index := int((id-1)/schedule.PageSize) - b.first
	if index < 0 {
		return nil, 0
	}
	for index >= len(b.pages) {
		b.turnPage()
	}
	return b.pages[index], (id - 1) % schedule.PageSize
}

// opened returns how many IDs are on the pages opened so far.
func (b *book) opened() uint64 { return uint64(b.first+len(b.pages)) * schedule.PageSize }

func (b *book) turnPage() {
	blank := b.spare
	if blank == nil {
		blank = new(page)
	}
	messages := b.log.Open(b.first + len(b.pages))
	*blank = page{Page: messages, unended: len(messages.Messages)}
	b.pages, b.spare = append(b.pages, blank), nil
}

// settle marks an ID as ended, and gives up its page if that was the last.
func (b *book) settle(p *page, slot uint32) {
	p.ended.set(slot)
	if p.unended--; p.unended > 0 {
		return
	}
	b.pages[p.Index-b.first] = nil
	b.log.Close(p.Page)
	p.Page, b.spare = nil, p
	done := 0
	for done < len(b.pages) && b.pages[done] == nil {
		done++
	}
	b.pages, b.first = slices.Delete(b.pages, 0, done), b.first+done
}

// where yields, in order of ID, the messages whose bits pick chooses from each
// word of each open page. The caller may end the message that it is given.
func (b *book) where(pick func(p *page, word int) uint64) iter.Seq[schedule.Message] {
	return func(yield func(schedule.Message) bool) {
		for index := b.first; index < b.first+len(b.pages); index = max(index+1, b.first) {
			p := b.pages[index-b.first]
			for word := 0; p != nil && p.Page != nil && word < len(p.ended); word++ {
				for chosen := pick(p, word); chosen != 0 && p.Page != nil; chosen &= chosen - 1 {
					slot := word*64 + bits.TrailingZeros64(chosen)
					if slot < len(p.Messages) && !yield(p.Messages[slot]) {
						return
					}
				}
			}
		}
	}
}

func held(p *page, word int) uint64      { return p.arrived[word] &^ p.ended[word] }
func misplaced(p *page, word int) uint64 { return held(p, word) &^ p.found[word] }
func unended(p *page, word int) uint64   { return ^p.ended[word] }
