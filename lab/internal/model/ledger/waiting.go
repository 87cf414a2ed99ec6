package ledger

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// clockSkew is how far ahead of its due time an event may arrive and be believed.
const clockSkew = 5 * time.Second

// Standing is what an ID that came from outside turns out to be.
type Standing uint8

const (
	Open      Standing = iota // its message is known
	Forgotten                 // it ended long ago
	Unknown                   // this run has published no such thing
)

// Lookup finds the message of an ID that came from outside. It never makes the
// schedule run ahead of the clock, whatever the ID.
func (l *Ledger) Lookup(now time.Duration, id uint64) (schedule.Message, Standing) {
	if id == 0 || id > uint64(l.plan.Events) {
		return schedule.Message{}, Unknown
	}
	for id > l.opened() {
		if next, _ := l.find(uint32(l.opened()) + 1); next.Messages[0].Due > now+clockSkew {
			return schedule.Message{}, Unknown
		}
	}
	page, slot := l.find(uint32(id))
	if page == nil {
		return schedule.Message{ID: uint32(id)}, Forgotten
	}
	return page.Messages[slot], Open
}

// Unseen returns how many events have fallen due before now and have been neither
// delivered nor declared lost: the queue of a bus, as it looks from outside.
func (l *Ledger) Unseen(now time.Duration) int64 { return max(0, l.due.Before(now)-l.Seen()) }

// Seen returns how many events have been delivered or declared lost.
func (l *Ledger) Seen() int64 { return int64(l.seen) + l.declared.byCount }

// Held returns how many events have arrived and not ended.
func (l *Ledger) Held() int64 { return l.held }

// OldestAge returns the age of the oldest event that is held or, failing that, of
// the next one that should have come by now.
func (l *Ledger) OldestAge(now time.Duration) time.Duration {
	if l.Held() > 0 {
		for m := range l.where(held) {
			return now - m.Due
		}
	}
	if l.Unseen(now) > 0 {
		if m, standing := l.Lookup(now, uint64(l.highest)+1); standing == Open {
			return max(0, now-m.Due)
		}
	}
	return 0
}

// Staleness fills in, for each class of state, how long the oldest unserved
// update of any of its keys has waited.
func (l *Ledger) Staleness(now time.Duration, byClass []time.Duration) {
	for i, c := range l.plan.Classes {
		byClass[i] = 0
		if !l.classes[i].state {
			continue
		}
		since := l.firstUnserved(uint8(i), now)
		if l.classes[i].superseded > 0 {
			for _, lane := range l.lanes[c.FirstLane : c.FirstLane+c.Lanes] {
				since = min(since, lane.owedSince)
			}
		}
		byClass[i] = now - since
	}
}

// firstUnserved returns when the first update of a class that still waits was due, or
// now. One that never arrived waits too, until a later one of its key is handed over,
// so a bus cannot hide a starved key by keeping or losing its updates.
func (l *Ledger) firstUnserved(class uint8, now time.Duration) time.Duration {
	for served := &l.classes[class].served; *served < l.plan.Events; *served++ {
		page, slot := l.find(*served + 1)
		if page == nil {
			*served = min(*served|(schedule.PageSize-1), l.plan.Events-1)
			continue
		}
		m := &page.Messages[slot]
		switch {
		case m.Due >= now:
			return now
		case m.Class != class || page.ended.has(slot):
		case page.arrived.has(slot), !page.refused.has(slot) && !l.Started(*m):
			return m.Due
		}
	}
	return now
}

// Outstanding returns the first runs of published IDs that have no outcome.
func (l *Ledger) Outstanding(published uint32) []report.Range {
	if published > 0 {
		l.find(published)
	}
	var ids runs
	for m := range l.where(unended) {
		if m.ID > published || !ids.add(m.ID) {
			break
		}
	}
	return ids
}
