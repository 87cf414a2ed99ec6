package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// Gap is an interval of the run in which the bus lost every event that was owed.
type Gap struct {
	schedule.Span
	Events int64
}

// gap is the part of one that lies on a page.
type gap struct {
	Gap
	stream         uint8
	page           int
	atStart, atEnd bool
}

// miss records that an event ended without arriving.
func (l *Ledger) miss(m schedule.Message, marks *marks, id ids, outcome Outcome) {
	if outcome == Dropped || outcome == Unaccounted || outcome == Rejected && !marks.refused.has(id) {
		marks.lost |= id
	}
	if l.see(&m, marks, id); outcome != Pending {
		l.declared.observed++
	}
}

// findGaps keeps the gaps of a page that are long, or may go on beyond it.
func (s *stream) findGaps(p *page) {
	g := gap{stream: s.index, page: p.Index, atStart: true}
	keep := func() {
		if g.Events > 0 && (g.atStart || g.atEnd || g.Until-g.From > s.slo.HealthyAgeP99) {
			s.gaps = append(s.gaps, g)
		}
	}
	for _, m := range p.Messages {
		switch marks, id := p.at(m.ID); {
		case marks.lost.has(id):
			if g.Events++; g.Events == 1 {
				g.From = m.Due
			}
			g.Until = m.Due
		case marks.owed.has(id):
			keep()
			g.Events, g.atStart = 0, false
		}
	}
	g.atEnd = true
	keep()
}

// Gaps returns, once the books are closed, those that are longer than a limit.
func (l *Ledger) Gaps(limit time.Duration) (long []Gap) {
	slices.SortStableFunc(l.gaps, func(a, b gap) int { return cmp.Or(cmp.Compare(a.stream, b.stream), cmp.Compare(a.page, b.page)) })
	for i, g := range l.gaps {
		if before := l.gaps[max(0, i-1)]; g.atStart && before.atEnd && before.stream == g.stream && before.page+1 == g.page {
			long[len(long)-1].Until = g.Until
			long[len(long)-1].Events += g.Events
		} else {
			long = append(long, g.Gap)
		}
	}
	return slices.DeleteFunc(long, func(g Gap) bool { return g.Until-g.From <= limit })
}
