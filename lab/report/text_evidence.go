package report

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// evidence is what a reader needs to explain a failure.
func (p *printer) evidence() {
	p.conservationTable()

	// The list may be cut, so what nobody declared goes first.
	losses := slices.Clone(p.Losses)
	slices.SortStableFunc(losses, func(a, b Loss) int { return int(oneIf(b.Outcome == Unaccounted) - oneIf(a.Outcome == Unaccounted)) })
	layout.List("Losses", losses, maxRows, Loss.String).Print(p.out)

	declared := layout.Table{
		Title:   "Withheld by the bus",
		Header:  []string{"subscriber", ">declared by ID", ">declared by count", ">observed"},
		MaxRows: maxRows,
	}
	for _, d := range p.Declared {
		if d.ByID != 0 || d.ByCount != 0 || d.Observed != 0 {
			declared.Row(layout.Name(d.Subscriber), layout.Count(d.ByID), layout.Count(d.ByCount), layout.Count(d.Observed))
		}
	}
	declared.Print(p.out)

	layout.List("Violations", p.Violations, maxRows, Violation.String).Print(p.out)
	layout.List("Repeats that the scenario allows", p.Repeats, maxRows, Violation.String).Print(p.out)
	layout.List("Stuck", p.Stuck, maxRows, Stuck.String).Print(p.out)
	layout.List("Incidents", p.Incidents, maxRows, Incident.String).Print(p.out)
	p.workerTable()
	layout.List("Environment", p.environment(), maxRows, layout.Text).Print(p.out)
	layout.List("Notes", p.Notes, maxRows, layout.Text).Print(p.out)
}

func (p *printer) workerTable() {
	t := layout.Table{
		Title:  "Workers (their subscribers' ages may be wrong by the uncertainty)",
		Header: []string{"worker", ">clock offset ms", ">uncertainty ms", "subscribers"},
	}
	for _, w := range p.Workers {
		if w.Died {
			t.Row(layout.Name(w.Name), "-", "-", names(w.Subscribers)+" (died)")
		} else {
			t.Row(layout.Name(w.Name), number(w.ClockOffset), number(w.ClockUncertainty), names(w.Subscribers))
		}
	}
	t.Print(p.out)
}

func (p *printer) environment() (lines []string) {
	if e := p.Environment; e != nil {
		lines = append(lines, e.String(), fmt.Sprintf("bus %s, store %s", e.Bus, e.Store))
	}
	if w := p.Wire; w != nil {
		lines = append(lines, "wire: "+w.String())
	}
	if t := p.Telemetry; t != nil && *t != (TelemetryDrops{}) {
		lines = append(lines, "telemetry dropped: "+t.String())
	}
	return lines
}

func (p *printer) judgement() {
	layout.List("Warnings", p.Warnings, maxRows, layout.Text).Print(p.out)

	t := layout.Table{Title: "Checks", Header: []string{"verdict", "check", ">observed", ">limit", ""}}
	for _, c := range p.Checks {
		observed, limit := c.Quantities()
		where := ""
		if c.Verdict == Pass {
			where = layout.Text(c.Detail)
		}
		t.Row(layout.Text(string(c.Verdict)), layout.Name(c.Name), observed, limit, where)
	}
	t.Print(p.out)

	for _, c := range p.Unmet() {
		fmt.Fprintf(p.out, "\n%s", c.Explain())
	}
	if p.Verdict == Fail {
		fmt.Fprintln(p.out, "\npressure advise, given the same scenario, looks for the smallest changes that make it pass.")
	}
}
