package ledger

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/schedule"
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
func (l *Ledger) Held() (n int64) {
	for _, c := range l.classes {
		n += int64(c.held)
	}
	return n
}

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
	clear(byClass)
	var sought [256]bool
	left := 0
	for i, c := range l.classes {
		if sought[i] = c.state && c.held > 0; sought[i] {
			left++
		}
	}
	if left > 0 {
		for m := range l.where(held) {
			if sought[m.Class] {
				byClass[m.Class], sought[m.Class] = now-m.Due, false
				if left--; left == 0 {
					break
				}
			}
		}
	}
	for i, c := range l.plan.Classes {
		// A key whose newer value was lost has nothing waiting; final_state judges that.
		if l.classes[i].superseded == 0 || l.classes[i].held == 0 && l.Unseen(now) == 0 {
			continue
		}
		for _, lane := range l.lanes[c.FirstLane : c.FirstLane+c.Lanes] {
			byClass[i] = max(byClass[i], now-min(now, lane.owedSince))
		}
	}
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
