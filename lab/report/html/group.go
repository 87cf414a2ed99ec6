package html

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// maxGroups is how many subscribers the page shows apart.
const maxGroups = 20

// group is the subscribers that share a row of a table and a view of the timeline.
type group struct {
	label   string
	members []scenario.Copy // the most troubled first
}

func (g group) worst() scenario.Copy { return g.members[0] }

func (g group) longestQueued(p report.Phase) scenario.Copy {
	return slices.MaxFunc(g.members, func(a, b scenario.Copy) int {
		return cmp.Compare(p.Subscribers[a.Name].QueueMax, p.Subscribers[b.Name].QueueMax)
	})
}

// groupsOf gives each subscriber a group, the most troubled first.
func groupsOf(r *report.Report, first ...string) []group {
	singled := append(singledOut(findingsOf(r)), first...)
	return fold(ranked(r, singled), singled)
}

// ranked returns the subscribers: those singled out, and then the rest from the worst down.
func ranked(r *report.Report, singled []string) []scenario.Copy {
	place := func(m scenario.Copy) int {
		if i := slices.IndexFunc(singled, func(name string) bool { return name == m.Name || name == m.Group }); i >= 0 {
			return i
		}
		return len(singled)
	}
	members := r.Scenario.Members()
	slices.SortStableFunc(members, func(a, b scenario.Copy) int {
		return cmp.Or(place(a)-place(b), r.Total.Compare(b, a))
	})
	return members
}

// fold makes groups of ranked subscribers. If there would be too many, the copies
// that are not singled out share one, and then so do the least troubled.
func fold(members []scenario.Copy, singled []string) []group {
	shared := func(m scenario.Copy) string {
		if len(members) > maxGroups && !slices.Contains(singled, m.Name) {
			return m.Group
		}
		return m.Name
	}
	sets := list.Partition(members, shared)
	groups := list.Map(sets, func(copies []scenario.Copy) group {
		if len(copies) == 1 {
			return group{layout.Text(copies[0].Name), copies}
		}
		return group{layout.Text(copies[0].Group) + " × " + layout.Count(int64(len(copies))), copies}
	})
	if len(groups) <= maxGroups {
		return groups
	}
	rest := slices.Concat(sets[maxGroups-1:]...)
	return append(groups[:maxGroups-1], group{layout.Count(int64(len(rest))) + " others", rest})
}

// roll names the first few groups, and counts the subscribers in the rest.
func roll(groups []group) string {
	const few = 5
	named := min(len(groups), few)
	labels := list.Map(groups[:named], func(g group) string { return g.label })
	if more := list.Sum(groups[named:], func(g group) int { return len(g.members) }); more > 0 {
		labels = append(labels, "and "+counted(more, "more subscribers"))
	}
	return strings.Join(labels, ", ")
}

// accounts returns the group's rows of the conservation table.
func (g group) accounts(r *report.Report) []report.Account {
	members := g.names()
	return list.Filter(r.Conservation, func(a report.Account) bool { return members[a.Subscriber] })
}

// names is the set of the members' names.
func (g group) names() map[string]bool {
	return list.Set(g.members, func(m scenario.Copy) string { return m.Name })
}
