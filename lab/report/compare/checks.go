package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// CheckChange is a check whose verdict changed, or would have but for a looser limit.
// Where a report does not have the check, that side is zero.
type CheckChange struct {
	Name     string
	Old, New report.Check
	Loosened bool // it passes, and would fail by the old report's limit
}

// NewlyFails reports whether the check fails now, by either limit, and did not before.
func (c CheckChange) NewlyFails() bool { return c.New.Verdict == report.Fail || c.Loosened }

// circumstantial checks come and go with what a run ran on or how it ended, and
// not with what its scenario promises.
var circumstantial = []string{"integrity", "workers", "memory_return", "memory_limit", "interrupted"}

// Missing reports whether the new run no longer judges a promise that the old one did.
func (c CheckChange) Missing() bool {
	return c.New.Verdict == "" && !slices.Contains(circumstantial, c.Name)
}

// Verdict is what the change does to the comparison.
func (c CheckChange) Verdict() report.Verdict {
	switch {
	case c.NewlyFails():
		return report.Fail
	case c.Missing() || c.New.Verdict == report.Inconclusive:
		return report.Inconclusive
	}
	return report.Pass
}

// Reason says in a line what counts against the change, if anything does.
func (c CheckChange) Reason() string {
	switch {
	case c.Missing():
		return "missing: the new run does not judge it"
	case c.Loosened:
		return "passes only because its limit went from " + layout.Quantity(c.Old.Limit, c.Old.Unit) + " to " + layout.Quantity(c.New.Limit, c.New.Unit)
	case c.New.Verdict == report.Pass:
		return ""
	}
	return layout.Text(cmp.Or(c.New.Cause, c.New.Detail))
}

func checkChanges(before, after *report.Report, settings []Difference) (changes []CheckChange) {
	// A limit also moves when it is a share of the load, and that loosens nothing.
	edited := slices.ContainsFunc(settings, func(d Difference) bool {
		return strings.HasPrefix(d.Path, "slo.") || strings.Contains("."+d.Path, ".expect.")
	})
	sameLoad := before.Total.Planned == after.Total.Planned

	for _, check := range after.Checks {
		old, _ := before.Check(check.Name)
		loosened := edited && (sameLoad || check.Unit == "ms") && missesOldLimit(old, check)
		if old.Verdict != check.Verdict || loosened {
			changes = append(changes, CheckChange{check.Name, old, check, loosened})
		}
	}
	for _, old := range before.Checks {
		if _, kept := after.Check(old.Name); !kept {
			changes = append(changes, CheckChange{Name: old.Name, Old: old})
		}
	}
	return changes
}

func missesOldLimit(old, now report.Check) bool {
	if old.Verdict != report.Pass || now.Verdict != report.Pass || old.Unit != now.Unit || slices.Contains(circumstantial, now.Name) {
		return false
	}
	if now.AtLeast {
		return now.Limit < old.Limit && now.Observed < old.Limit
	}
	return now.Limit > old.Limit && now.Observed > old.Limit
}
