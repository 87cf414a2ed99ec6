package ledger

import (
	"cmp"
	"math/bits"
	"slices"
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
	Forgotten                 // it ended long ago, or is of a stream that is not received
	Unknown                   // this run has published no such thing
)

// Lookup finds the message of an ID that came from outside. It never makes the
// schedule run ahead of the clock, whatever the ID.
func (l *Ledger) Lookup(now time.Duration, ref schedule.Ref) (schedule.Message, Standing) {
	stream, id, ok := l.plan.Split(ref)
	if !ok {
		return schedule.Message{}, Unknown
	}
	if s := l.streams[stream]; s != nil {
		for id > s.opened() {
			if s.turnPage(); s.lastDue > now+clockSkew {
				return schedule.Message{}, Unknown
			}
		}
		if page := s.openedPage(id); page != nil {
			return s.message(page, id), Open
		}
	}
	return l.plan.On(stream, schedule.Message{ID: id}), Forgotten
}

// arrivals follows what is due and has not come. A subscriber that is owed everything
// need only count; any other passes each event as it falls due.
type arrivals struct {
	due     *schedule.DueCounter
	seen    int64 // IDs that have arrived, been refused or been declared lost
	awaited int64 // without a counter
}

func (l *Ledger) await(m schedule.Message, change int64) {
	if l.arrivals.awaited += change; l.Awaited != nil {
		l.Awaited(m, change)
	}
}

func (l *Ledger) see(m *schedule.Message, marks *marks, id ids) {
	if marks.refused.has(id) {
		return
	}
	if l.arrivals.seen++; m.ID <= l.streams[m.Stream].passed || m.Stream > 0 {
		l.await(*m, -1)
	}
}

// Refuse records that nobody need wait for an event. Close gives it its outcome.
func (l *Ledger) Refuse(m schedule.Message) {
	if marks, id := l.find(m); !marks.arrived.has(id) && !marks.ended.has(id) {
		l.see(&m, marks, id)
		marks.refused |= id
	}
}

// Unseen returns how many owed events have fallen due before now and have been neither
// delivered nor declared lost: the queue of a bus, as it looks from outside.
func (l *Ledger) Unseen(now time.Duration) int64 {
	if due := l.arrivals.due; due != nil {
		return max(0, due.Before(now)-l.arrivals.seen-l.declared.byCount)
	}
	l.Pass(now)
	return max(0, l.arrivals.awaited-l.declared.byCount)
}

// Pass turns the pages of what has fallen due, so that those which hold nothing for
// this subscriber are given up.
func (l *Ledger) Pass(now time.Duration) {
	for _, s := range l.open {
		for l.arrivals.due == nil && s.passed < l.plan.Events {
			page := s.page(s.passed + 1)
			if page == nil && (s.lastDue < now || s.opened()-s.passed > schedule.PageSize) {
				s.passed = min((s.passed|(schedule.PageSize-1))+1, l.plan.Events)
				continue
			}
			if page == nil || page.Messages[s.passed%schedule.PageSize].Due >= now {
				break
			}
			s.passed++
			if marks, id := page.at(s.passed); s.index == 0 && unseen(marks, 0).has(id) {
				l.await(s.message(page, s.passed), 1)
			}
		}
	}
}

// Seen returns how many of the load's events need not be waited for. It reaches their
// number when the bus has nothing more to deliver.
func (l *Ledger) Seen(now time.Duration) int64 {
	if l.arrivals.due != nil {
		return l.arrivals.seen + l.declared.byCount - l.returned
	}
	awaited := l.Unseen(now)
	return int64(l.open[0].passed) - awaited - l.returned
}

// Held returns how many events have arrived and not ended.
func (l *Ledger) Held() int64 { return l.held }

// HeldSince counts the held events that were due before an instant.
func (l *Ledger) HeldSince(before time.Duration) (events int64) {
	for _, s := range l.open {
		for _, p := range s.pages {
			if p == nil {
				continue
			}
			old, _ := slices.BinarySearchFunc(p.Messages, before, func(m schedule.Message, t time.Duration) int { return cmp.Compare(m.Due, t) })
			for word := 0; word*64 < old; word++ {
				events += int64(bits.OnesCount64(uint64(held(&p.marks[word], 0) &^ (allIDs << (old - word*64)))))
			}
		}
	}
	return events
}

// OldestAge returns the age of the oldest event that is held or, failing that, of
// the next one that should have come by now.
func (l *Ledger) OldestAge(now time.Duration) (oldest time.Duration) {
	pick := held
	if l.held == 0 && l.Unseen(now)+l.returned == 0 {
		return 0
	}
	for _, s := range l.open {
		if l.held == 0 {
			highest := slices.Max(s.highest)
			s.page(min(highest+1, l.plan.Events))
			pick = func(m *marks, first uint32) ids {
				waiting := allIDs << max(0, int64(highest)+1-int64(first)) &^ m.refused
				if l.returned != 0 {
					waiting |= m.parked
				}
				return unended(m, first) & waiting
			}
		}
		for m := range s.where(pick) {
			oldest = max(oldest, now-m.Due)
			break
		}
	}
	return oldest
}

// Outstanding returns the first runs of published IDs that have no outcome.
func (l *Ledger) Outstanding(published uint32) []report.Range {
	l.reach(published)
	var ids runs
	for m := range l.where(unended) {
		if m.ID <= published && !ids.add(m.Ref()) {
			break
		}
	}
	return ids
}

func (l *Ledger) reach(published uint32) {
	for _, s := range l.open {
		if published > 0 {
			s.page(published)
		}
	}
}

// Awaits reports whether an event that was due before an instant may yet come.
func (l *Ledger) Awaits(before time.Duration) bool {
	for _, s := range l.open {
		for s.lastDue < before && s.opened() < l.plan.Events {
			s.turnPage()
		}
		for m := range s.where(unseen) {
			if m.Due < before {
				return true
			}
			break
		}
	}
	return false
}
