package html

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// comparisonPage is what comparison.html is given.
type comparisonPage struct {
	*compare.Comparison
	Title    string
	Runs     []side
	Timeline timeline
	After    *report.Report
}

// side is one of the two runs.
type side struct {
	Name    string
	Verdict report.Verdict
	Summary []string
}

func newComparisonPage(before, after *report.Report, tolerances compare.Tolerances) comparisonPage {
	c := compare.Reports(before, after, tolerances)
	// The first subscriber that got worse past a tolerance needs a view of its own, though it may have failed no check.
	regressed, _ := list.Find(c.Moves, func(m compare.Move) bool { return m.Regressed && m.Subscriber != "" })
	old, now := pairedGroups(before, after, regressed.Subscriber)
	return comparisonPage{
		Comparison: c,
		After:      after,
		Title:      strings.Join(slices.Compact([]string{title(before), title(after)}), " → "),
		Runs:       []side{{"old", before.Verdict, summary(before)}, {"new", after.Verdict, summary(after)}},
		Timeline:   overlay(newTimeline(before, old), newTimeline(after, now)),
	}
}

// Figures returns those of the command's tables that have rows.
func (p comparisonPage) Figures() []layout.Table {
	return slices.DeleteFunc(p.Tables(), func(t layout.Table) bool { return len(t.Shown()) == 0 })
}

// Lists gives the first figures that got worse or better, and settings that differ. Figures has the rest.
func (p comparisonPage) Lists() []*layout.Table {
	const few = 6 // so that the charts stay in sight
	describe := func(m compare.Move) string {
		what, how := m.Describe()
		return what + ", " + how
	}
	return []*layout.Table{
		layout.List("Worse by more than the tolerance", list.Filter(p.Moves, func(m compare.Move) bool { return m.Regressed }), few, describe),
		layout.List("Better by more than the tolerance", list.Filter(p.Moves, func(m compare.Move) bool { return m.Improved }), few, describe),
		layout.List("What the fix costs", list.Filter(p.Moves, func(m compare.Move) bool { return m.Cost }), few, describe),
		layout.List("What was changed", slices.Concat(p.Scenario, p.Machine), few, func(d compare.Difference) string {
			return d.Path + ": " + cmp.Or(d.Old, "not set") + " → " + cmp.Or(d.New, "not set")
		}),
	}
}

// pairedGroups returns the groups of two runs, each opposite its counterpart.
// Where a run has no such subscribers, its group is empty.
func pairedGroups(before, after *report.Report, first string) (old, now []group) {
	candidates, paired := ranked(before, nil), map[string]bool{}
	for _, g := range groupsOf(after, first) {
		counterpart := g.among(candidates)
		maps.Copy(paired, counterpart.names())
		if len(counterpart.members) == 0 {
			g.label += " (new only)"
		}
		old, now = append(old, counterpart), append(now, g)
	}
	gone := slices.DeleteFunc(candidates, func(m scenario.Copy) bool { return paired[m.Name] })
	for _, g := range fold(gone, nil) {
		old, now = append(old, g), append(now, group{label: g.label + " (old only)"})
	}
	return old, now
}

// among finds the group's subscribers in another run: by name or, if their
// copies are numbered otherwise there, by declaration.
func (g group) among(members []scenario.Copy) group {
	names, declared := g.names(), list.Set(g.members, func(m scenario.Copy) string { return m.Group })
	same := list.Filter(members, func(m scenario.Copy) bool { return names[m.Name] })
	if len(same) == 0 {
		same = list.Filter(members, func(m scenario.Copy) bool { return declared[m.Group] })
	}
	return group{label: g.label, members: same}
}

// overlay puts two timelines with the same number of views on one time axis. A
// step ends wherever one of either run does, so neither's figures are blended.
func overlay(old, now timeline) timeline {
	edges := slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Starts, old.Ends, now.Starts, now.Ends))))
	if len(edges) < 2 {
		return timeline{}
	}
	t := timeline{Compared: true, Starts: edges[:len(edges)-1], Ends: edges[1:], Lanes: now.Lanes}
	both := func(oldLines, newLines lines) lines {
		all := lines{}
		for key, values := range oldLines {
			all["old "+key] = old.sample(values, t.Starts)
		}
		for key, values := range newLines {
			all[key] = now.sample(values, t.Starts)
		}
		return all
	}
	t.Lines = both(old.Lines, now.Lines)
	if !slices.Equal(old.Lanes[0].Marks, now.Lanes[0].Marks) {
		t.Lanes = append(t.Lanes, aged(old.Lanes)...)
	}
	for i, v := range now.Views {
		was := old.Views[i]
		v.Lines, v.Lanes = both(was.Lines, v.Lines), append(v.Lanes, aged(was.Lanes)...)
		for _, note := range was.Notes {
			if !slices.Contains(v.Notes, note) {
				v.Notes = append(v.Notes, "Old run: "+note)
			}
		}
		t.Views = append(t.Views, v)
	}
	return t
}

// sample reads one of the timeline's lines at each of the instants.
func (t timeline) sample(values series, instants []float64) series {
	return list.Map(instants, func(at float64) float64 {
		step, atItsEnd := slices.BinarySearch(t.Ends, at)
		if atItsEnd {
			step++
		}
		if step >= len(values) {
			return absent
		}
		return values[step]
	})
}

func aged(lanes []lane) []lane {
	for i := range lanes {
		lanes[i].Old = true
	}
	return lanes
}
