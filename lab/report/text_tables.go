package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// maxRows is the length of a list before the reader is better served by the JSON.
const maxRows = 30

// group is a subscriber with its copies, which share one row of a table.
type group []scenario.Copy

func (g group) slow() bool { return g[0].Role == scenario.Slow }

func (g group) label() string {
	if len(g) == 1 {
		return layout.Name(g[0].Name)
	}
	return fmt.Sprintf("%s x%d", layout.Name(g[0].Group), len(g))
}

func (v *view) fold() []group {
	groups := list.Map(list.Partition(v.members, func(m scenario.Copy) int { return m.Index }), func(g []scenario.Copy) group { return g })
	if len(groups) > maxRows {
		slices.SortStableFunc(groups, func(a, b group) int { return int(oneIf(b.slow()) - oneIf(a.slow())) })
	}
	return groups
}

// shown are the groups that get rows.
func (p *printer) shown() []group { return p.groups[:min(len(p.groups), maxRows)] }

// worstIn picks the copy that fared worst in a span.
func (g group) worstIn(s span) (string, Stats, bool) {
	name := slices.MaxFunc(g, s.Compare).Name
	stats, ok := s.Subscribers[name]
	return name, stats, ok
}

func number[N ~float64](v N) string { return layout.Number(float64(v)) }

// ages are blank where nothing was measured, since zero would read as prompt.
func ages(d Dist) []string {
	if d.Count == 0 {
		return []string{"-", "-", "-"}
	}
	return list.Map([]Millis{d.P50, d.P99, d.Max}, number)
}

func (p *printer) measurements() {
	p.phaseTable()
	p.subscriberTable()
	p.predictionTable()
	p.costTable()
	p.scalingTable()
	p.memberTable()
	p.partitionTable()
	p.stageTable()
	p.modeTable()
	p.tenantTable()
}

func (v *view) spans() []span {
	return append(list.Filter(v.phases, func(s span) bool { return s.began }), v.whole)
}

func (s span) heading() string {
	if s.whole {
		return "(whole run)"
	}
	return s.label()
}

func (p *printer) phaseTable() {
	clock := layout.Text(string(p.Clock)) + " clock"
	if p.Environment != nil && p.Environment.VirtualTime {
		clock = "virtual time"
	}
	t := layout.Table{
		Title:  fmt.Sprintf("Phases of %s, %s", layout.Name(cmp.Or(p.Scenario.Name, "unnamed")), clock),
		Header: []string{"phase", ">from", ">to", ">planned", ">published", ">lag p99 ms", ">lab's own ms", ">blocked ms"},
	}
	for _, s := range p.spans() {
		t.Row(s.heading(), instant(s.Start), instant(s.End), layout.Count(s.Planned), layout.Count(s.Published),
			number(s.PublisherLag.P99), number(s.OwnLateness.P99), number(s.PublisherBlocked))
	}
	t.Print(p.out)
}

func (p *printer) subscriberTable() {
	t := layout.Table{
		Title:  "Subscribers (times in ms)",
		Header: []string{"phase", "subscriber", ">in/s", ">done/s", ">queue", ">queue max", ">age p50", ">age p99", ">age max", ">staleness", ">handler p99"},
	}
	if len(p.groups) < len(p.members) {
		t.Title = "Subscribers (times in ms; of copies, the worst)"
	}
	for _, s := range p.spans() {
		for _, g := range p.shown() {
			if _, stats, ok := g.worstIn(s); ok {
				t.Row(slices.Concat(
					[]string{s.heading(), g.label(), number(s.Rate(stats.Arrived)), number(s.Rate(stats.Completed)), layout.Count(stats.QueueEnd), layout.Count(stats.QueueMax)},
					ages(stats.AgeEnd),
					[]string{number(stats.StalenessMax), number(stats.Handler.P99)})...)
			}
		}
	}
	t.Print(p.out)
	if hidden := len(p.groups) - len(p.shown()); hidden > 0 {
		fmt.Fprintf(p.out, "  and %s more, judged like these and listed in the JSON report\n", layout.Count(int64(hidden)))
	}
}

// predictionTable passes over healthy queues that were empty, as predicted.
func (p *printer) predictionTable() {
	t := layout.Table{Title: "Queue at the end of each phase", Header: []string{"phase", "subscriber", ">predicted", ">observed", ">error", ""}}
	for _, s := range p.phases {
		for _, g := range p.shown() {
			_, stats, _ := g.worstIn(s)
			if stats.QueuePredicted == nil {
				continue
			}
			predicted := whole(*stats.QueuePredicted)
			if !g.slow() && predicted == 0 && stats.QueueEnd == 0 && g[0].Name != p.lead.Name {
				continue
			}
			off, share := stats.QueueEnd-predicted, ""
			if predicted > 0 {
				share = fmt.Sprintf("(%.1f%%)", math.Abs(100*float64(off)/float64(predicted)))
			}
			t.Row(s.label(), g.label(), layout.Count(predicted), layout.Count(stats.QueueEnd), fmt.Sprintf("%+d", off), share)
		}
	}
	t.Print(p.out)
}

func (p *printer) modeTable() {
	t := layout.Table{Title: "Mode changes", Header: []string{">at", "subscriber", "mode"}, MaxRows: maxRows}
	for _, change := range p.Transitions {
		t.Row(instant(change.At), layout.Name(change.Subscriber), layout.Text(string(change.Mode)))
	}
	t.Print(p.out)
}

// outcomeColumns are the outcomes that came about at all.
func (p *printer) outcomeColumns() (outcomes []Outcome, headings []string) {
	outcomes = list.Filter(everyOutcome, func(o Outcome) bool {
		return o == Completed || o == Unaccounted || slices.ContainsFunc(p.Conservation, func(a Account) bool { return a.Of(o) != 0 })
	})
	return outcomes, list.Map(outcomes, func(o Outcome) string { return ">" + string(o) })
}

func (p *printer) tenantTable() {
	outcomes, headings := p.outcomeColumns()
	for _, g := range p.shown() {
		name, stats, _ := g.worstIn(p.whole)
		t := layout.Table{
			Title:   "Tenants of " + g.label(),
			Header:  slices.Concat([]string{"tenant", ">published"}, headings, []string{">age p50 ms", ">age p99 ms", ">age max ms"}),
			MaxRows: maxRows,
		}
		if f, ok := list.Find(p.Fairness, func(f Fairness) bool { return f.Subscriber == name }); ok {
			t.Title += fmt.Sprintf(": Jain's index %.3f at its lowest, in %s", f.Jain, layout.Name(f.Phase))
		}
		for _, tenant := range p.Scenario.Tenants {
			if part, ok := stats.Tenants[tenant.Name]; ok {
				counts := list.Map(outcomes, func(o Outcome) string { return layout.Count(part.Of(o)) })
				t.Row(slices.Concat([]string{layout.Name(tenant.Name), layout.Count(part.Published)}, counts, ages(*cmp.Or(part.AgeEnd, &Dist{})))...)
			}
		}
		t.Print(p.out)
	}
}

func (p *printer) conservationTable() {
	outcomes, headings := p.outcomeColumns()
	counts := []func(Account) int64{func(a Account) int64 { return a.Published }}
	for _, outcome := range outcomes {
		counts = append(counts, func(a Account) int64 { return a.Of(outcome) })
	}
	extra := func(heading string, count func(Account) int64) {
		if list.Sum(p.Conservation, count) != 0 {
			headings, counts = append(headings, heading), append(counts, count)
		}
	}
	if slices.ContainsFunc(p.Conservation, func(a Account) bool { return a.Deliveries > a.Completed+a.Failed+a.Pending }) {
		extra(">deliveries", func(a Account) int64 { return a.Deliveries })
	}
	extra(">duplicates", func(a Account) int64 { return a.Duplicates })
	extra(">redelivered", func(a Account) int64 { return a.Redeliveries })
	extra(">stored", func(a Account) int64 { return a.DurableAdmitted })

	t := layout.Table{Title: "Conservation", Header: append([]string{"subscriber", "class", ">published"}, headings...)}
	if len(p.groups) < len(p.members) {
		t.Title += " (copies added up)"
	}
	for _, g := range p.shown() {
		classes := list.Group(slices.Concat(list.Map(g, func(m scenario.Copy) []Account { return p.accounts[m.Name] })...), func(a Account) string { return a.Class })
		for _, class := range p.Scenario.Classes {
			if !p.Scenario.Receives(g[0].Subscriber, class) {
				continue
			}
			cells := list.Map(counts, func(count func(Account) int64) string { return layout.Count(list.Sum(classes[class.Name], count)) })
			t.Row(append([]string{g.label(), layout.Name(class.Name)}, cells...)...)
		}
	}
	t.Print(p.out)
}
