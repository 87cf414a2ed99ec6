package study

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/pressurelab/pressurelab/lab/report"
)

// WriteText lists the probes from low to high, and then gives the answer. Its last
// line holds passes=VALUE and fails=VALUE, as far as the search found each.
func (l *Limit) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	probes := lowestFirst(l.Probes)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, p := range probes {
		fmt.Fprintf(table, "%s=%s\t%s\n", l.Path, p.Value, p.Finding())
	}
	table.Flush()

	fmt.Fprintf(out, "\n%s\n", l.answer(probes))
	if l.Passing != nil {
		fmt.Fprintf(out, "passes=%s ", l.Passing.Value)
	}
	if l.Failing != nil {
		fmt.Fprintf(out, "fails=%s ", l.Failing.Value)
	}
	fmt.Fprintln(out, strings.ToUpper(string(l.Verdict())))
	return out.Flush()
}

// Finding is "safe", or says why not.
func (p Probe) Finding() string {
	if p.promise() == safe {
		return "safe"
	}
	return "not safe: " + p.Reason
}

func (l *Limit) answer(ordered []Probe) string {
	if l.Interrupted {
		return "The search was interrupted before it reached the limit."
	}
	low, high := ordered[0].Value, ordered[len(ordered)-1].Value
	switch {
	case l.NotMonotonic:
		return fmt.Sprintf("%s is not monotonic: it is %s.\nOne limit lies between %s and %s; search a narrower range for each of the others.",
			l.Path, describe(stretches(ordered)), l.Passing.Value, l.Failing.Value)
	case l.Failing == nil:
		return fmt.Sprintf("The whole range passes: %s is safe at both %s and %s. Widen the range to find its limit.", l.Path, low, high)
	case l.Verdict() == report.Inconclusive:
		return fmt.Sprintf("No run from %s to %s could tell whether %s is safe.", low, high, l.Path)
	case l.Passing == nil:
		return fmt.Sprintf("The whole range fails: no value of %s that was tried from %s to %s is safe.", l.Path, low, high)
	}
	extreme := "lowest"
	if l.Passing.Number < l.Failing.Number {
		extreme = "highest"
	}
	if l.Failing.Verdict == report.Inconclusive {
		return fmt.Sprintf("The %s %s shown to be safe is %s. The run at %s could not tell, so the limit may lie further.",
			extreme, l.Path, l.Passing.Value, l.Failing.Value)
	}
	return fmt.Sprintf("The %s safe %s is %s.", extreme, l.Path, l.Passing.Value)
}

func describe(stretches [][]Probe) string {
	var words []string
	for _, probes := range stretches {
		first, last := probes[0], probes[len(probes)-1]
		where := "safe at " + first.Value
		if len(probes) > 1 {
			where = "safe from " + first.Value + " to " + last.Value
		}
		if first.Verdict == report.Fail {
			where = "not " + where
		}
		words = append(words, where)
	}
	return strings.Join(words, ", then ")
}
