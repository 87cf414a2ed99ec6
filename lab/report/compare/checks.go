package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// CheckChange is a check whose verdict changed, would have but for a looser limit, or is undecided.
// Where a report does not have the check, that side is zero.
type CheckChange struct {
	Name     string       `json:"name"`
	Old      report.Check `json:"old,omitzero"`
	New      report.Check `json:"new,omitzero"`
	Loosened bool         `json:"loosened,omitempty"` // it would fail by the old report's limits, and does not by the new

	// Eased says how the new scenario is easier, if the check failed before and does not now.
	Eased string `json:"eased,omitempty"`

	// Waived says what is no longer promised, if the new run may have failed the check but for that.
	Waived string `json:"waived,omitempty"`
}

// newlyFails reports whether the check fails now, by either limit, and did not before.
func (c CheckChange) newlyFails() bool {
	return c.Verdict() == report.Fail && c.Old.Verdict != report.Fail
}

// circumstantial checks come and go with what a run ran on or how it ended, and
// not with what its scenario promises.
var circumstantial = []string{"integrity", "workers", "memory_return", "memory_limit", "interrupted"}

// missing reports whether the new run no longer judges a promise that the old one did.
func (c CheckChange) missing() bool {
	return c.New.Verdict == "" && !slices.Contains(circumstantial, c.Name)
}

// Verdict is what the change does to the comparison.
func (c CheckChange) Verdict() report.Verdict {
	switch {
	case c.New.Verdict == report.Fail || c.Loosened || c.Eased != "":
		return report.Fail
	case c.missing() || c.Waived != "" || c.New.Verdict == report.Inconclusive:
		return report.Inconclusive
	}
	return report.Pass
}

// Reason says in a line what counts against the change, if anything does.
func (c CheckChange) Reason() string {
	switch {
	case c.missing() && c.Loosened:
		return "missing: the new run does not judge it, and would fail it"
	case c.missing():
		return "missing: the new run does not judge it"
	case c.Loosened && c.Old.Limit != c.New.Limit:
		return "passes only because its limit went from " + layout.Quantity(c.Old.Limit, c.Old.Unit) + " to " + layout.Quantity(c.New.Limit, c.New.Unit)
	case c.Eased != "":
		return "not shown to be fixed: the new run has " + c.Eased
	case c.Loosened:
		return "passes only because another limit, a role, a kind or a guarantee was changed"
	case c.Waived != "":
		return "not shown to hold: the new run has " + c.Waived
	case c.New.Verdict == report.Pass:
		return ""
	}
	return layout.Text(cmp.Or(c.New.Cause, c.New.Detail))
}

func checkChanges(before, after *report.Report, settings []Difference) []CheckChange {
	strict := after
	if slices.ContainsFunc(settings, Difference.isLimit) {
		strict = byLimitsOf(before, after)
	}
	easier, changes := eased(before, after), []CheckChange{}
	for _, name := range list.Unique(list.Map(slices.Concat(after.Checks, before.Checks), func(c report.Check) string { return c.Name })) {
		old, _ := before.Check(name)
		now, _ := after.Check(name)
		byOld, _ := strict.Check(name)
		change := CheckChange{Name: name, Old: old, New: now, Loosened: byOld.Verdict == report.Fail && now.Verdict != report.Fail && old.Verdict != ""}
		if old.Verdict == report.Fail && now.Verdict != report.Fail && now.Verdict != report.Inconclusive {
			change.Eased = cmp.Or(easier, diluted(old, before, after), waived(old, before.Scenario, after.Scenario), spared(old, before, after))
		}
		if old.Verdict == report.Pass && now.Verdict == report.Pass {
			change.Waived = unrecorded(name, strict.Scenario, after)
		}
		if old.Verdict != now.Verdict || change.Loosened || change.Waived != "" || now.Verdict == report.Inconclusive {
			changes = append(changes, change)
		}
	}
	return changes
}

// isLimit reports whether a setting says what the checks allow. So do a role, a guarantee and a class's kind.
func (d Difference) isLimit() bool {
	within := func(section string) bool { return strings.Contains("."+d.Path, "."+section+".") }
	isKind := within("classes") && strings.HasSuffix(d.Path, ".kind")
	return d.Path == "report" || isKind || within("slo") || within("expect") || within("guarantee") || strings.HasSuffix(d.Path, ".role")
}

// byLimitsOf judges the new run's measurements by what the old scenario allowed.
func byLimitsOf(before, after *report.Report) *report.Report {
	strict, old := *after, before.Scenario
	s := after.Scenario.Clone()
	s.SLO, s.Expect, s.Report, s.Guarantee = old.SLO, old.Expect, old.Report, old.Guarantee
	subscribers, phases, classes := subscribersIn(old, s), phasesIn(old, s), classesIn(old, s)
	for i, now := range s.Subscribers {
		if was, ok := subscribers[now.Name]; ok {
			s.Subscribers[i].Role, s.Subscribers[i].Guarantee = was.Role, was.Guarantee
		}
	}
	for i, now := range s.Phases {
		if was, ok := phases[now.Name]; ok {
			s.Phases[i].Role, s.Phases[i].Expect = was.Role, was.Expect
		}
	}
	for i, now := range s.Classes {
		if now.Kind == scenario.Hint {
			s.Classes[i].Kind = cmp.Or(classes[now.Name].Kind, now.Kind)
		}
	}
	members, asRun := s.Members(), after.Scenario.Members()
	forbidden := list.Filter(after.Repeats, func(v report.Violation) bool {
		i := slices.IndexFunc(members, func(m scenario.Copy) bool { return m.Name == v.Subscriber })
		if i < 0 || s.AllowsRepeats(members[i], v.Class) {
			return false
		}
		// Those that even the new scenario does not allow are an ack deadline's, which only a written guarantee forbids.
		return after.Scenario.AllowsRepeats(asRun[i], v.Class) || cmp.Or(members[i].Guarantee.Delivery, s.Guarantee.Delivery) == scenario.ExactlyOnce
	})
	strict.Scenario, strict.Violations = s, slices.Concat(after.Violations, forbidden)
	strict.Judge()
	return &strict
}
