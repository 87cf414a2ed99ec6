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

func (c *Counts) openFates() {
	for i := range c.plan.Phases {
		if len(c.plan.Phases[i].Expect) == 0 {
			continue
		}
		if c.fates == nil {
			c.fates = make([][]Fate, len(c.plan.Phases))
		}
		c.fates[i] = make([]Fate, len(c.plan.Classes)+len(c.plan.Scenario.Tenants))
	}
}

// Fates returns a phase's fates by class and then by tenant, or nil.
func (c *Counts) Fates(phase int) []Fate {
	if c.fates == nil {
		return nil
	}
	return c.fates[phase]
}

func (c *Counts) recordFate(m *schedule.Message, outcome Outcome, age time.Duration) {
	fates := c.fates[c.plan.PhaseOf(m.ID)]
	for _, i := range [...]int{int(m.Class), len(c.plan.Classes) + int(m.Tenant)} {
		if i >= len(fates) {
			return
		}
		fates[i].Tally[outcome]++
		if outcome == Completed || outcome == Failed || outcome == Pending {
			fates[i].AgeMax = max(fates[i].AgeMax, age)
		}
	}
}
