package compare

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

const (
	maxRows = 60

	// A move within its tolerance is shown if it is this share of the old value,
	// and at least one of its unit.
	notable = 0.02
)

// WriteText writes the comparison for people to read. Its last line is the headline.
func (c *Comparison) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "old=%s new=%s\n", layout.Name(string(c.OldVerdict)), layout.Name(string(c.NewVerdict)))
	for _, table := range c.Tables() {
		table.Print(out)
	}
	if c.Unmatched {
		fmt.Fprintf(out, "\n%s\n", unmatched)
	}
	fmt.Fprintf(out, "\n%s\n", c.Headline())
	return out.Flush()
}

// WriteMarkdown writes what [Comparison.WriteText] does, with the headline as a heading.
func (c *Comparison) WriteMarkdown(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "## %s\n\nThe old run's verdict is %s, and the new run's is %s.\n",
		c.Headline(), layout.Markdown(string(c.OldVerdict)), layout.Markdown(string(c.NewVerdict)))
	if c.Unmatched {
		fmt.Fprintln(out, unmatched)
	}
	for _, table := range c.Tables() {
		table.PrintMarkdown(out)
	}
	return out.Flush()
}

const unmatched = "No subscriber is in both reports, so none could be compared."

// Tables are those that the text, the Markdown and the page show. Some may be empty.
func (c *Comparison) Tables() []layout.Table {
	checks := layout.Table{Title: "Checks that changed", Header: []string{"check", "old", "new", ""}}
	for _, change := range c.Checks {
		checks.Row(layout.Name(change.Name), outcome(change.Old), outcome(change.New), change.Reason())
	}

	header := []string{"phase", "who", "figure", ">old", ">new", ">change"}
	regressions := layout.Table{Title: "Worse by more than the tolerance", Header: header, MaxRows: maxRows}
	costs := layout.Table{Title: "What the fix costs", Header: header, MaxRows: maxRows}
	gains := layout.Table{Title: "Better by more than the tolerance", Header: header, MaxRows: maxRows}
	others := layout.Table{Title: "Also moved", Header: header, MaxRows: maxRows}
	for _, m := range worstOfCopies(c.Moves) {
		if m.Regressed {
			regressions.Row(m.cells()...)
		} else if m.Cost {
			costs.Row(m.cells()...)
		} else if m.Improved {
			gains.Row(m.cells()...)
		} else if math.Abs(m.worse()) >= max(1, notable*m.Old) {
			others.Row(m.cells()...)
		}
	}
	return []layout.Table{tableOf("The scenarios differ", c.Scenario), tableOf("The machines differ", c.Machine), checks, regressions, costs, gains, others}
}

func tableOf(title string, differences []Difference) layout.Table {
	t := layout.Table{Title: title, Header: []string{"setting", "old", "new"}, MaxRows: maxRows}
	for _, d := range differences {
		t.Row(layout.Name(d.Path), cmp.Or(layout.Text(d.Old), "-"), cmp.Or(layout.Text(d.New), "-"))
	}
	return t
}

func outcome(c report.Check) string {
	if c.Verdict == "" {
		return "-"
	}
	return fmt.Sprintf("%s (%s)", layout.Text(string(c.Verdict)), layout.Observed(c.Observed, c.Unit, c.Never))
}

// worstOfCopies keeps one move of each figure for a subscriber with copies.
func worstOfCopies(moves []Move) []Move {
	place := func(m Move) Move {
		return Move{Phase: m.Phase, Settled: m.Settled, group: m.group, Part: m.Part, Figure: m.Figure}
	}
	return list.Map(list.Partition(moves, place), func(copies []Move) Move {
		if regressed := list.Filter(copies, func(m Move) bool { return m.Regressed }); regressed != nil {
			copies = regressed
		}
		return slices.MaxFunc(copies, func(a, b Move) int { return cmp.Compare(a.worse(), b.worse()) })
	})
}

// Describe names the figure and its place, and says how it moved.
func (m Move) Describe() (what, how string) {
	c := m.cells()
	return fmt.Sprintf("%s of %s in %s", c[2], c[1], c[0]), fmt.Sprintf("from %s to %s", c[3], c[4])
}

func (m Move) cells() []string {
	phase, who, change := "(whole run)", "(publisher)", "new"
	if m.Phase != "" {
		phase = layout.Name(m.Phase)
	}
	if m.Settled {
		phase += " (settled)"
	}
	if m.Part != "" {
		who = layout.Name(m.Subscriber + "/" + m.Part)
	} else if m.Subscriber != "" {
		who = layout.Name(m.Subscriber)
	}
	switch {
	case never(m.Old) || never(m.New):
		change = "-"
	case m.Old != 0:
		change = fmt.Sprintf("%+.1f%%", 100*(m.New-m.Old)/m.Old)
	}
	unit := map[string]string{"ms": " ms", "events/s": "/s"}[m.Figure.unit()] // the name of any other figure says what it counts
	cell := func(value float64) string {
		if never(value) {
			return "never"
		}
		return layout.Number(value) + unit
	}
	return []string{phase, who, string(m.Figure), cell(m.Old), cell(m.New), change}
}

func never(value float64) bool { return math.IsInf(value, 1) }
