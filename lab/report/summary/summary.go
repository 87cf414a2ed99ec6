// Package summary writes results in the forms that CI systems show: JUnit XML, and
// Markdown for a job's summary. Each [Section] is one result, and a file holds any
// number. Names stay text in both.
package summary

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/report/trials"
)

// A Section is a test suite in JUnit, and a heading with its tables in Markdown.
type Section struct {
	name     string
	verdict  report.Verdict
	took     time.Duration
	counts   counts
	cases    []testCase
	text     string          // the result as a terminal shows it
	markdown func(io.Writer) // the heading and all under it
}

// notRun is the verdict of what never came to be judged.
const notRun report.Verdict = "error"

// Run summarises a run, with a test for each check.
func Run(name string, r *report.Report) Section {
	s := Section{name: name, verdict: r.Verdict, text: textOf(r.WriteText)}
	if r.Clock == report.Real {
		s.took = r.Ending.At.Duration()
	}
	for _, c := range r.Checks {
		message := c.String()
		if c.Cause != "" {
			message += "; " + layout.Text(c.Cause)
		}
		s.test(c.Name, c.Verdict, message, c.Explain())
	}
	if len(r.Checks) == 0 {
		s.test("verdict", r.Verdict, "no check had anything to judge", "")
	}
	s.markdown = func(w io.Writer) { s.printRun(w, r) }
	return s
}

// Comparison summarises a comparison, with a test for the whole, one for each check
// that changed, and one for each figure that regressed.
func Comparison(name string, c *compare.Comparison) Section {
	s := Study(name, c.Verdict(), c.WriteText)
	for _, change := range c.Checks {
		s.test(change.Name, change.Verdict(), change.Reason(), "")
	}
	for _, move := range c.Moves {
		if move.Regressed {
			what, how := move.Describe()
			s.test(what, report.Fail, how, "")
		}
	}
	s.markdown = func(w io.Writer) { io.WriteString(w, textOf(c.WriteMarkdown)) }
	return s
}

// Trials summarises the result of pressure check, with a test for each trial.
func Trials(r *trials.Result) Section {
	s := Section{name: r.Command, verdict: r.Verdict, text: textOf(r.WriteText)}
	for _, t := range r.Trials {
		s.test(string(t.Name), t.Verdict, layout.Text(t.Cause), t.Explain())
		if t.Report != nil {
			s.took = max(s.took, t.Report.Ending.At.Duration())
		}
	}
	s.markdown = func(w io.Writer) { s.printTrials(w, r) }
	return s
}

// Study summarises a result that is one verdict and a text, as a search's is.
func Study(name string, verdict report.Verdict, write func(io.Writer) error) Section {
	s := Section{name: name, verdict: verdict, text: textOf(write)}
	lines := strings.Split(strings.TrimSpace(s.text), "\n")
	s.test("verdict", verdict, lines[len(lines)-1], s.text)
	s.markdown = func(w io.Writer) {
		s.printHeading(w)
		printVerbatim(w, s.text)
	}
	return s
}

// Error stands for a run that could not start.
func Error(name string, err error) Section {
	s := Study(name, notRun, func(w io.Writer) error {
		_, failed := fmt.Fprintln(w, err)
		return failed
	})
	s.cases[0].Error.Message, _, _ = strings.Cut(s.text, "\n")
	return s
}

func textOf(write func(io.Writer) error) string {
	var b strings.Builder
	_ = write(&b) // a Builder takes anything
	return b.String()
}
