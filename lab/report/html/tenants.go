package html

import (
	"fmt"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// tenancy is how one subscriber served its tenants.
type tenancy struct {
	Subscriber string
	Among      string // the group whose worst member it is, if it has others
	Fairness   *report.Fairness
	Rows       []row
}

// Tenancy shows each group's worst member, since percentiles cannot be added up.
func (p page) Tenancy() (all []tenancy) {
	for _, g := range p.groups {
		name := g.worst().Name
		t := tenancy{Subscriber: layout.Text(name)}
		if len(g.members) > 1 {
			t.Among = g.label
		}
		if f, ok := list.Find(p.Fairness, func(f report.Fairness) bool { return f.Subscriber == name }); ok {
			t.Fairness = &f
		}
		for _, tenant := range p.Scenario.Tenants {
			if part, ok := p.Total.Subscribers[name].Tenants[tenant.Name]; ok {
				t.Rows = append(t.Rows, row{layout.Text(tenant.Name), report.Account{Published: part.Published, Outcomes: part.Outcomes}, part.AgeEnd})
			}
		}
		if len(t.Rows) > 0 {
			all = append(all, t)
		}
	}
	return all
}

// Refusals says which tenants had events rejected or dropped, and how many.
func (t tenancy) Refusals() (sentences []string) {
	for _, tenant := range t.Rows {
		for _, outcome := range []report.Outcome{report.Rejected, report.Dropped} {
			if c := tenant.Cell(outcome); c.Count > 0 {
				sentences = append(sentences, fmt.Sprintf("%s had %s of its %s %s (%s).",
					tenant.Name, layout.Count(c.Count), counted(tenant.Published, "events"), outcome, c.Share))
			}
		}
	}
	return sentences
}
