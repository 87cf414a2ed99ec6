package trials

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

const (
	fewIDs, fewFaults = 5, 4
	fewLines          = 6 // of a process's output
)

// WriteText writes the table, the evidence for each trial that did not pass, and the verdict.
func (r *Result) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s\n%v\n", r.Title(), r.Member)
	table := r.Table()
	table.Print(out)
	for _, t := range r.Unmet() {
		fmt.Fprintf(out, "\n%s", t.Explain())
	}
	fmt.Fprintln(out)
	if caveat := r.Caveat(); caveat != "" {
		fmt.Fprintln(out, caveat)
	}
	decisive := list.Map(r.With(r.Verdict), func(t Trial) string { return string(t.Name) })
	fmt.Fprintf(out, "%s: %s\n", heading(r.Verdict), strings.Join(decisive, ", "))
	return out.Flush()
}

// Title names the program and its broker.
func (r *Result) Title() string { return layout.Text(r.Command + ", on " + r.Bus) }

// Unmet returns the trials that failed, and then those that were inconclusive.
func (r *Result) Unmet() []Trial {
	return slices.Concat(r.With(report.Fail), r.With(report.Inconclusive))
}

func heading(v report.Verdict) string {
	if v == NotRun {
		return "not run"
	}
	return strings.ToUpper(string(v))
}

// Table has a row for each trial.
func (r *Result) Table() layout.Table {
	table := layout.Table{Title: "Trials", Header: []string{"trial", "verdict", ">events", ">lost", ">stuck", ">repeated", "what it did"}}
	for _, t := range r.Trials {
		table.Row(t.Row()...)
	}
	return table
}

// Row is a trial's cells of the table.
func (t Trial) Row() []string {
	if t.Report == nil {
		var why string
		if t.Verdict == NotRun {
			why = t.Cause
		}
		return []string{string(t.Name), heading(t.Verdict), "", "", "", "", why}
	}
	return []string{
		string(t.Name), heading(t.Verdict), layout.Count(t.Events), layout.Count(t.Lost), layout.Count(t.Stuck), layout.Count(t.Repeated),
		layout.Text(t.Report.Scenario.Description),
	}
}

// A Fact is one part of a trial's evidence.
type Fact struct {
	Label string
	Lines []string // fit to print
}

// Explain gives a trial's evidence as text.
func (t Trial) Explain() string {
	var text strings.Builder
	fmt.Fprintln(&text, heading(t.Verdict), t.Name)
	for _, fact := range t.Evidence() {
		label := fact.Label + ":"
		for _, line := range fact.Lines {
			fmt.Fprintf(&text, "  %-9s %s\n", label, line)
			label = ""
		}
	}
	return text.String()
}

// Evidence is what was found, the IDs, the faults, the program's last output, and what to do.
func (t Trial) Evidence() (facts []Fact) {
	add := func(label string, lines ...string) {
		printable := func(line string) string { return layout.Text(strings.ReplaceAll(line, "\t", "    ")) }
		if lines = list.Filter(lines, func(line string) bool { return line != "" }); len(lines) > 0 {
			facts = append(facts, Fact{label, list.Map(lines, printable)})
		}
	}
	add("found", strings.Split(t.Cause, "\n")...)
	if t.Report != nil && (t.Verdict == report.Fail || t.program().Unwitnessed > 0) {
		add("lost", t.missing(t.Lost, report.Dropped, report.Failed)...)
		add("stuck", t.missing(t.Stuck, report.Pending)...)
		add("unknown", t.missing(t.Report.Conservation[0].Unaccounted, report.Unaccounted)...)
		if t.Lost+t.Stuck == 0 {
			add("repeated", t.repeats()...)
		}
		add("after", t.faults()...)
		add("output", t.output()...)
	}
	add("habit", t.Habit)
	add("try", t.Remedy)
	if t.Lost > 0 && t.Verdict == report.Fail && t.program().Witness == report.Lines {
		add("unless", "the line is printed after the acknowledgement: it can then be lost with work that was done.")
	}
	add("rerun", t.Rerun)
	return facts
}

func instant(at report.Millis) string { return at.Duration().Round(10 * time.Millisecond).String() }

// some keeps the first few lines, and counts the rest of so many.
func some(lines []string, few int, all int64) []string {
	if lines = lines[:min(len(lines), few)]; all > int64(len(lines)) {
		lines = append(lines, "and "+layout.Count(all-int64(len(lines)))+" more")
	}
	return lines
}

func (t Trial) missing(all int64, outcomes ...report.Outcome) (lines []string) {
	for _, m := range t.program().Missing {
		if !m.Poison && slices.Contains(outcomes, m.Outcome) {
			line := fmt.Sprintf("%s, published at %s", m.ID, instant(m.Published))
			if m.Member != "" {
				line += ", last with " + m.Member
			}
			lines = append(lines, line)
		}
	}
	return some(lines, fewIDs, all)
}

func (t Trial) repeats() []string {
	again := func(r report.Receipt) string {
		return fmt.Sprintf("%s, again at %s by %s", r.ID, instant(r.At), r.Member)
	}
	return some(list.Map(t.program().Repeated, again), fewIDs, t.Repeated)
}

var signalNames = map[report.SignalKind]string{
	report.Stop: "SIGTERM to", report.Kill: "SIGKILL to", report.Freeze: "SIGSTOP to", report.Cut: "the cut of the connections of",
}

// faults lists what befell the processes, but for their dismissal.
func (t Trial) faults() (lines []string) {
	type fault struct {
		at   report.Millis
		what string
	}
	var faults []fault
	for _, p := range t.program().Processes {
		for _, s := range p.Signals {
			dismissal := p.End == report.Dismissed && (s.Kind == report.Stop || s.Kind == report.Kill)
			if name := signalNames[s.Kind]; name != "" && !dismissal {
				faults = append(faults, fault{s.At, name + " " + p.Member})
			}
		}
		if p.End == report.Exited && p.Ended > 0 {
			faults = append(faults, fault{p.Ended, fmt.Sprintf("the exit of %s, %s,", p.Member, p.Exit)})
		}
	}
	slices.SortFunc(faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
	if failed := t.program().FailedCalls; failed > 0 {
		lines = append(lines, layout.Quantity(float64(failed), "calls")+" that the downstream failed")
	}
	for _, f := range faults {
		lines = append(lines, f.what+" at "+instant(f.at))
	}
	return some(lines, fewFaults, int64(len(lines)))
}

// output is that of the process whose end says most.
func (t Trial) output() []string {
	order := []report.End{report.Overran, report.Exited, report.Crashed, report.Stopped, report.Dismissed}
	processes := list.Filter(t.program().Processes, func(p report.Process) bool { return p.Ended >= 0 && len(p.Output) > 0 })
	if len(processes) == 0 {
		return nil
	}
	p := slices.MinFunc(processes, func(a, b report.Process) int {
		return cmp.Or(slices.Index(order, a.End)-slices.Index(order, b.End), cmp.Compare(a.Ended, b.Ended))
	})
	return list.Map(p.Output[max(0, len(p.Output)-fewLines):], func(line string) string { return p.Member + " | " + line })
}
