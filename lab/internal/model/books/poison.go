package books

import (
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// poison is the events that one fault has picked: the first to arrive of those due from its time.
type poison struct {
	scenario.Fault
	events map[schedule.Ref]bool
}

func poisonsOf(faults []scenario.Fault) (poisons []*poison) {
	for _, f := range faults {
		if f.Poison > 0 {
			poisons = append(poisons, &poison{f, map[schedule.Ref]bool{}})
		}
	}
	return poisons
}

func (p *poison) consider(m schedule.Message) (picked bool) {
	if picked = m.Due >= p.At && len(p.events) < p.Poison; picked {
		p.events[m.Ref()] = true
	}
	return picked
}

// picked reports whether an event is poison to any member.
func (b *Books) picked(m schedule.Message) bool {
	return slices.ContainsFunc(b.poisons, func(p *poison) bool { return p.events[m.Ref()] })
}

// Poisoned reports whether every attempt at an event fails, for the member or copy with this ordinal.
func (b *Books) Poisoned(m schedule.Message, ordinal int) bool {
	return slices.ContainsFunc(b.poisons, func(p *poison) bool { return p.events[m.Ref()] && p.Befalls(ordinal) })
}
