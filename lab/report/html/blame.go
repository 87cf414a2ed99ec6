package html

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// finding is an unmet check, with the subscribers that its detail names.
type finding struct {
	report.Check
	named []string
}

func findingsOf(r *report.Report) (findings []finding) {
	for _, c := range r.Unmet() {
		findings = append(findings, finding{Check: c})
	}
	for _, m := range r.Scenario.Members() {
		spelt := strings.TrimSuffix(strings.TrimPrefix(layout.Name(m.Name), `"`), `"`)
		for i, f := range findings {
			if mentions(f.Detail, spelt) {
				findings[i].named = append(f.named, m.Name)
			}
		}
	}
	return findings
}

// mentions reports whether a check's words hold a name, alone or before a class,
// and not as a part of a longer one.
func mentions(words, name string) bool {
	return strings.Contains(words, name) && regexp.MustCompile(`(^|[ "(])`+regexp.QuoteMeta(name)+`($|[ "/:;,)])`).MatchString(words)
}

// singledOut lists the subscribers that the findings name or blame, in the findings' order.
func singledOut(findings []finding) (names []string) {
	for _, f := range findings {
		for _, name := range append(slices.Clone(f.named), f.Culprit) {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
