package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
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

// limitOn returns the limit on an outcome, or nil.
func limitOn(l scenario.Limits, outcome Outcome) *scenario.Amount {
	return map[Outcome]*scenario.Amount{
		Completed: l.Completed, Failed: l.Failed, Replaced: l.Replaced, Sampled: l.Sampled, Stale: l.Stale,
		Rejected: l.Rejected, Dropped: l.Dropped, Pending: l.Pending, Unaccounted: l.Unaccounted,
	}[outcome]
}

func limits(outcome Outcome) written {
	return func(l scenario.Limits) bool { return limitOn(l, outcome) != nil }
}

// measure counts some of the events that ended in a way.
type measure func(Outcomes, Asked, Outcome) int64

func every(ended Outcomes, _ Asked, outcome Outcome) int64 { return ended.Of(outcome) }

// unasked leaves out poison, and what a policy, a bound or a budget refused.
func unasked(ended Outcomes, asked Asked, outcome Outcome) int64 {
	return ended.Of(outcome) - map[Outcome]int64{Failed: asked.Poisoned, Rejected: asked.Declined}[outcome]
}

// unlimited counts the events of some of a subscriber's rows that ended in a way which no
// expectation judges. Nobody knows the classes of a tenant's events, so where both have
// limits it is the most that can be left.
func (v *view) unlimited(m scenario.Copy, rows []Account, outcome Outcome, count measure) int64 {
	if list.Sum(rows, func(a Account) int64 { return count(a.Outcomes, a.Asked, outcome) }) == 0 {
		return 0
	}
	binds := func(s span, part string) bool {
		bound := s.plan.Expect.For(m)
		return cmp.Or(limitOn(bound[""], outcome), limitOn(bound[part], outcome)) != nil
	}
	left := func(part string, events int64) int64 {
		if binds(v.whole, part) {
			return 0
		}
		for _, s := range list.Filter(v.phases, func(s span) bool { return binds(s, part) }) {
			within, _ := s.subject(m.Name, part)
			events -= count(within.figures.Outcomes, within.figures.Asked, outcome)
		}
		return max(0, events)
	}
	events := list.Sum(rows, func(a Account) int64 { return left(a.Class, count(a.Outcomes, a.Asked, outcome)) })
	var byTenant, all int64
	for name, tenant := range v.Total.Subscribers[m.Name].Tenants {
		n := count(tenant.Outcomes, tenant.Asked, outcome)
		all, byTenant = all+n, byTenant+left(name, n)
	}
	if byTenant < all {
		return min(events, byTenant)
	}
	return events
}

// consent names the limit under which a failure would pass.
func consent[N int | int64 | time.Duration](m scenario.Copy, limit string, value N) string {
	return fmt.Sprintf("if that is meant, write expect: {%s: {%s: %v}}", layout.Name(m.Group), limit, value)
}

// Tolerated says what a run that passed left undone or did twice, as in "110 dead-lettered, 4 shed".
// It is empty if everything was completed once, or if the run did not pass.
func (r *Report) Tolerated() string {
	if r.Verdict != Pass {
		return ""
	}
	var all Outcomes
	var deadLetters int64
	v := newView(r)
	for _, a := range r.Conservation {
		if all = all.Plus(a.Outcomes); v.member(a.Subscriber).Consume != nil && v.member(a.Subscriber).Consume.Attempts > 0 {
			deadLetters += a.Failed
		}
	}
	var clauses []string
	say := func(events int64, what string) {
		if events > 0 {
			clauses = append(clauses, layout.Count(events)+" "+what)
		}
	}
	say(all.Failed-deadLetters, "failed")
	say(deadLetters, "dead-lettered")
	say(all.Rejected, "rejected")
	say(all.Replaced+all.Sampled+all.Stale, "shed")
	say(all.Dropped, "dropped")
	say(all.Unaccounted, "lost in silence")
	say(all.Pending, "left pending")
	say(list.Sum(v.members, v.missed), "missed while away")
	say(list.Sum(r.Repeats, func(v Violation) int64 { return v.Count }), "done twice")
	return strings.Join(clauses, ", ")
}

// missed counts the events that a subscriber was not owed, since it was away. Of one that
// takes only some classes, the report does not have the count.
func (v *view) missed(m scenario.Copy) int64 {
	if !goesAway(m) || !v.takesTheLoad(m) {
		return 0
	}
	return v.Total.Published - list.Sum(v.accounts[m.Name], func(a Account) int64 { return a.Published })
}

// takesTheLoad reports whether a subscriber receives every class of the load, and no other.
func (v *view) takesTheLoad(m scenario.Copy) bool {
	return !slices.ContainsFunc(v.Scenario.Classes, func(c scenario.Class) bool { return v.Scenario.Receives(m.Subscriber, c) == (c.From != "") })
}
