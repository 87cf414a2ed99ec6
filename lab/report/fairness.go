package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// fairness goes by phase, because a final drain evens out any queue's injustice.
func (v *view) fairness() (all []Fairness) {
	for _, m := range v.members {
		var phases []Fairness
		for _, s := range v.phases {
			if claims := v.claims(m, s); len(claims) > 1 && s.Subscribers[m.Name].Completed > 0 {
				phases = append(phases, Fairness{Subscriber: m.Name, Phase: s.Name, Jain: jain(claims)})
			}
		}
		if len(phases) > 0 {
			all = append(all, slices.MinFunc(phases, func(a, b Fairness) int { return cmp.Compare(a.Jain, b.Jain) }))
		}
	}
	return all
}

// claim is what one tenant wanted of a subscriber, and what it got.
type claim struct{ wanted, got, weight float64 }

// claims weighs tenants by their budgets if all have one, and otherwise equally.
func (v *view) claims(m scenario.Copy, s span) (claims []claim) {
	budgeted := !slices.ContainsFunc(v.Scenario.Tenants, func(t scenario.Tenant) bool { return m.Budgets[t.Name] <= 0 })
	for _, tenant := range v.Scenario.Tenants {
		part := s.Subscribers[m.Name].Tenants[tenant.Name]
		c := claim{wanted: float64(max(part.Published, part.Completed)), got: float64(part.Completed), weight: 1}
		if budgeted {
			c.weight = m.Budgets[tenant.Name]
		}
		if c.wanted > 0 {
			claims = append(claims, c)
		}
	}
	return claims
}

// jain compares what each tenant got with its max-min fair share: the modest
// are served in full, and the rest split what is left.
func jain(claims []claim) float64 {
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(a.wanted/a.weight, b.wanted/b.weight) })
	left, weights := list.Sum(claims, func(c claim) float64 { return c.got }), list.Sum(claims, func(c claim) float64 { return c.weight })
	var total, squares float64
	for _, c := range claims {
		fair := min(c.wanted, left*c.weight/weights)
		left, weights = left-fair, weights-c.weight
		if fair > 0 {
			x := c.got / fair
			total += x
			squares += float64(x * x) // the conversion forbids a fused multiply-add, which only some CPUs have
		}
	}
	if squares == 0 {
		return 1
	}
	return math.Round(total*total/(float64(len(claims))*squares)*1e4) / 1e4
}
