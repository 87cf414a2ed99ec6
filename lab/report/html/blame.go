package html

import (
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
)

// findingsOf returns the unmet checks. A report from before checks listed their subscribers
// gets them from its measurements, and keeps its own verdicts and sentences.
func findingsOf(r *report.Report) []report.Check {
	findings := r.Unmet()
	if len(findings) == 0 || slices.ContainsFunc(findings, func(c report.Check) bool { return len(c.Subscribers)+len(c.Causes) > 0 }) {
		return findings
	}
	again := *r
	again.Judge()
	for i, saved := range findings {
		judged, _ := again.Check(saved.Name)
		findings[i].Subscribers = judged.Subscribers
	}
	return findings
}

// culpritsOf lists the subscribers that a check blames.
func culpritsOf(c report.Check) []string {
	return append([]string{c.Culprit}, list.Map(c.Causes, func(c report.Cause) string { return c.Culprit })...)
}

// singledOut lists the subscribers that the findings fail or blame, in the findings' order.
func singledOut(findings []report.Check) (names []string) {
	const few = 7 // of those for which one check failed; the rest are folded like any others
	for _, c := range findings {
		names = slices.Concat(names, c.Subscribers[:min(len(c.Subscribers), few)], culpritsOf(c))
	}
	return list.Unique(list.Filter(names, func(name string) bool { return name != "" }))
}
