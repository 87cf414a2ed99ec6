package meter

import "github.com/pressurelab/pressurelab/lab/internal/model/schedule"

// Census counts the events that wait, by class and by tenant. A nil one counts nothing.
type Census struct {
	Classes, Tenants []int64
	Grew             bool // since its reader last cleared this
}

// NewCensus returns a census of nothing.
func NewCensus(plan *schedule.Plan) *Census {
	return &Census{Classes: make([]int64, len(plan.Classes)), Tenants: make([]int64, max(1, len(plan.Scenario.Tenants)))}
}

// Join counts an event in.
func (c *Census) Join(s schedule.Scope) {
	if c != nil {
		c.Classes[s.Class]++
		c.Tenants[s.Tenant]++
		c.Grew = true
	}
}

// Leave counts it out.
func (c *Census) Leave(s schedule.Scope) {
	if c != nil {
		c.Classes[s.Class]--
		c.Tenants[s.Tenant]--
	}
}
