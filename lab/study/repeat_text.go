package study

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// maxFigures keeps a thousand subscribers from burying the verdict.
const maxFigures = 60

// WriteText gives each run's verdict, each figure's spread, and last the verdict.
// Of very many figures it lists only those that are not steady.
func (s *Spread) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	for i, r := range s.Runs {
		fmt.Fprintf(out, "run %d: %s", i+1, r.Verdict)
		if s.ofSeeds() {
			fmt.Fprintf(out, " (seed %d)", *r.Scenario.Seed)
		}
		fmt.Fprintln(out)
		for _, check := range r.Unmet() {
			fmt.Fprintf(out, "  %v\n", check)
		}
	}

	unsteady := slices.DeleteFunc(slices.Clone(s.Figures), Figure.Steady)
	shown := s.Figures
	if len(shown) > maxFigures {
		shown = unsteady[:min(len(unsteady), maxFigures)]
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(shown) > 0 {
		fmt.Fprintln(table, "\nsubscriber\tphase\tfigure\tmin\tmax\tallowed\tspread")
	}
	for _, f := range shown {
		mark := ""
		if !f.Steady() && s.ofSeeds() {
			mark = " depends on the seed"
		} else if !f.Steady() {
			mark = " TOO WIDE"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.1f\t%.1f\t%.1f\t%.1f%s\n",
			f.Subscriber, cmp.Or(f.Phase, "(whole run)"), f.Name, f.Min, f.Max, f.Allowed, f.Max-f.Min, mark)
	}
	table.Flush()
	if len(s.Figures) == 0 {
		fmt.Fprintf(out, "\nThere is nothing to compare: that takes two whole runs, of at least %d events.\n", enoughEvents)
	}
	fmt.Fprintf(out, "\nruns=%d figures=%d too_wide=%d %s\n", len(s.Runs), len(s.Figures), len(unsteady), strings.ToUpper(string(s.Verdict)))
	return out.Flush()
}
