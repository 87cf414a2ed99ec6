package summary

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/report/trials"
)

// maxRows keeps a run with a thousand subscribers within what a job's summary may hold.
const maxRows = 40

// WriteMarkdown writes each section under its own heading. Several start with a
// table of their verdicts.
func WriteMarkdown(w io.Writer, sections ...Section) error {
	out := bufio.NewWriter(w)
	if len(sections) > 1 {
		overview := layout.Table{Header: []string{"scenario", "verdict"}}
		for _, s := range sections {
			overview.Row(s.name, strings.ToUpper(string(s.verdict)))
		}
		overview.PrintMarkdown(out)
	}
	for i, s := range sections {
		if i > 0 || len(sections) > 1 {
			fmt.Fprintln(out)
		}
		s.markdown(out)
	}
	return out.Flush()
}

func (s Section) printHeading(w io.Writer) {
	fmt.Fprintf(w, "## %s: %s\n", layout.Markdown(strings.ToUpper(string(s.verdict))), layout.Markdown(s.name))
}

func printVerbatim(w io.Writer, text string) {
	fmt.Fprintf(w, "\n<pre>\n%s</pre>\n", html.EscapeString(text))
}

func (s Section) printRun(w io.Writer, r *report.Report) {
	s.printHeading(w)
	fmt.Fprintf(w, "\n%s in %s, on the %s clock.\n",
		layout.Quantity(float64(r.Total.Published), "events"), layout.Quantity(r.Ending.At.Duration().Seconds(), "seconds"), layout.Markdown(string(r.Clock)))

	if what := r.Tolerated(); what != "" {
		fmt.Fprintf(w, "\nTolerated: %s.\n", what)
	}
	unmet := r.Unmet()
	for _, c := range unmet[:min(len(unmet), maxRows)] {
		fmt.Fprintf(w, "\n**%s**\n\n", layout.Markdown(c.String()))
		for _, line := range [][2]string{{"Found", c.Detail}, {"Cause", c.Cause}, {"Try", c.Advice()}} {
			if line[1] != "" {
				fmt.Fprintf(w, "- %s: %s\n", line[0], layout.Markdown(line[1]))
			}
		}
	}
	if r.Verdict == report.Fail {
		fmt.Fprintln(w, "\n`pressure advise` looks for the smallest changes that make it pass.")
	}
	for _, warning := range r.Warnings[:min(len(r.Warnings), maxRows)] {
		fmt.Fprintf(w, "\nWarning: %s\n", layout.Markdown(warning))
	}
	for _, table := range []layout.Table{checksOf(r), subscribersOf(r)} {
		table.PrintMarkdown(w)
	}
}

func (s Section) printTrials(w io.Writer, r *trials.Result) {
	s.printHeading(w)
	fmt.Fprintf(w, "\nOn %s, %s.\n", layout.Markdown(r.Bus), layout.Markdown(r.Member.String()))
	table := r.Table()
	table.PrintMarkdown(w)
	for _, t := range r.Unmet() {
		printVerbatim(w, t.Explain())
	}
	if caveat := r.Caveat(); caveat != "" {
		fmt.Fprintf(w, "\n%s\n", layout.Markdown(caveat))
	}
}

func checksOf(r *report.Report) layout.Table {
	table := layout.Table{Title: "Checks", Header: []string{"check", "verdict", ">observed", ">limit"}, MaxRows: maxRows}
	passed := list.Filter(r.Checks, func(c report.Check) bool { return c.Verdict == report.Pass })
	for _, c := range append(r.Unmet(), passed...) {
		observed, limit := c.Quantities()
		table.Row(c.Name, string(c.Verdict), observed, limit)
	}
	return table
}

func subscribersOf(r *report.Report) layout.Table {
	table := layout.Table{
		Title: "Subscribers", MaxRows: maxRows,
		Header: []string{"subscriber", ">completed", ">shed", ">lost", ">pending", ">longest queue", ">age p99"},
	}
	for _, m := range r.Scenario.Members() {
		s := r.Total.Subscribers[m.Name]
		table.Row(m.Name, layout.Count(s.Completed), layout.Count(s.Replaced+s.Sampled+s.Stale+s.Rejected),
			layout.Count(s.Failed+s.Dropped+s.Unaccounted), layout.Count(s.Pending), layout.Count(s.QueueMax), layout.Quantity(float64(s.AgeEnd.P99), "ms"))
	}
	return table
}
