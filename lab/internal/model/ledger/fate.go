package ledger

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// Fate is what became of the events that one phase published, whenever they ended.
// A phase's expectations are about those, so it is kept only where there are some.
type Fate struct {
	Tally
	AgeMax time.Duration // of those handled or left pending
}

func (l *Ledger) openFates() {
	for i := range l.plan.Phases {
		if len(l.plan.Phases[i].Expect) == 0 {
			continue
		}
		if l.fates == nil {
			l.fates = make([][]Fate, len(l.plan.Phases))
		}
		l.fates[i] = make([]Fate, len(l.classes)+len(l.plan.Scenario.Tenants))
	}
}

// Fates returns a phase's fates by class and then by tenant, or nil.
func (l *Ledger) Fates(phase int) []Fate {
	if l.fates == nil {
		return nil
	}
	return l.fates[phase]
}

func (l *Ledger) recordFate(m schedule.Message, outcome Outcome, age time.Duration) {
	fates := l.fates[l.plan.PhaseOf(m.ID)]
	for _, i := range [...]int{int(m.Class), len(l.classes) + int(m.Tenant)} {
		if i >= len(fates) {
			return
		}
		fates[i].Tally[outcome]++
		if outcome == Completed || outcome == Failed || outcome == Pending {
			fates[i].AgeMax = max(fates[i].AgeMax, age)
		}
	}
}
