package study

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/report"
)

// WriteText gives the failure, and then each fix as a line of flags with its cost
// below. Its last line holds fixes=N and the verdict.
func (a *Advice) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	writeUnmet(out, "", a.Original)
	if a.Objection != "" {
		fmt.Fprintf(out, "The run passes, but %s.\n", a.Objection)
	}
	switch {
	case a.needless() && !a.Interrupted:
		fmt.Fprintln(out, "The scenario passes as it is, so there is nothing to change.")
	case len(a.Fixes) > 0 && a.Until > 0:
		fmt.Fprintf(out, "\nEach of these makes it pass on the sim clock, and the part from %v to %v on three seeds:\n", a.From, a.Until)
	case len(a.Fixes) > 0:
		fmt.Fprintln(out, "\nEach of these makes it pass, on three seeds of the sim clock:")
	case !a.Interrupted:
		fmt.Fprintln(out, "\nNo change that was tried makes it pass. Load, service times, faults and limits were left as they are.")
	}
	for _, fix := range a.Fixes {
		fix.write(out)
	}
	for _, c := range a.Design {
		fmt.Fprintf(out, "\nOnly a change of design cures this: %s\n  try: %s\n", c.Detail, c.Remedy)
	}
	if a.Closest != nil {
		fmt.Fprintln(out, "\nThis came closest:")
		a.Closest.write(out)
		writeUnmet(out, "    still: ", a.Closest.Report)
		if a.Closest.Report.Verdict == report.Pass {
			fmt.Fprintln(out, "    still: a queue keeps growing, events wait as long as before, or it fails on another seed or with more load")
		}
	}
	if a.Interrupted {
		fmt.Fprintln(out, "\nThe search was interrupted, so it may have missed a fix.")
	}
	fmt.Fprintf(out, "\nfixes=%d runs=%d %s\n", len(a.Fixes), a.Runs, strings.ToUpper(string(a.Verdict())))
	return out.Flush()
}

func writeUnmet(w io.Writer, prefix string, r *lab.Report) {
	const most = 5
	unmet := r.Unmet()
	for _, c := range unmet[:min(len(unmet), most)] {
		fmt.Fprintf(w, "%s%v\n", prefix, c)
		if c.Cause != "" && prefix == "" {
			fmt.Fprintf(w, "  cause: %s\n", c.Cause)
		}
	}
	if len(unmet) > most {
		fmt.Fprintf(w, "%sand %s\n", prefix, counted(int64(len(unmet)-most), "more check"))
	}
}

func (f Fix) write(w io.Writer) {
	fmt.Fprint(w, "\n ")
	for _, setting := range f.Set {
		fmt.Fprint(w, " --set ", input.ShellWords(setting))
	}
	fmt.Fprintf(w, "\n    cost: %s\n", f.Cost)
}

// WriteJSON writes the verdict, the fixes, and what came closest if there are none.
func (a *Advice) WriteJSON(w io.Writer) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(struct {
		Verdict report.Verdict `json:"verdict"`
		*Advice
	}{a.Verdict(), a})
}
