package report

import (
	"slices"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// written tells whether some limits include one of a kind.
type written func(scenario.Limits) bool

func limitsAge(l scenario.Limits) bool { return l.AgeP99 != nil || l.AgeMax != nil }

// limited reports whether a limit that holds in a span binds all of a subscriber's events:
// as a whole, class by class, or tenant by tenant.
func (v *view) limited(m scenario.Copy, s span, has written) bool {
	bound := v.binding(m, s, has)
	unbound := func(c scenario.Class) bool { return v.Scenario.Receives(m.Subscriber, c) && !bound[c.Name] }
	return len(bound) > 0 && (bound[""] || !slices.ContainsFunc(v.Scenario.Classes, unbound) ||
		len(v.Scenario.Tenants) > 0 && !slices.ContainsFunc(v.Scenario.Tenants, func(t scenario.Tenant) bool { return !bound[t.Name] }))
}

// binding names the parts of a subscriber on which such a limit holds in a span.
func (v *view) binding(m scenario.Copy, s span, has written) map[string]bool {
	bound := map[string]bool{}
	for _, expect := range []scenario.Expect{v.Scenario.Expect, s.plan.Expect} {
		for part, limits := range expect.For(m) {
			if has(limits) {
				bound[part] = true
			}
		}
	}
	return bound
}
