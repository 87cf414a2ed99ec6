package html

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/report/internal/rank"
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
		return cmp.Or(place(a)-place(b), rank.Compare(standing(r, b), standing(r, a)))
	})
	return members
}

// fold makes groups of ranked subscribers. If there would be too many, the copies
// that are not singled out share one, and then so do the least troubled.
func fold(members []scenario.Copy, singled []string) (groups []group) {
	places := map[string]int{}
	for _, m := range members {
		name := m.Name
		if len(members) > maxGroups && !slices.Contains(singled, name) {
			name = m.Group
		}
		if _, known := places[name]; !known {
			places[name] = len(groups)
			groups = append(groups, group{label: layout.Text(m.Name)})
		}
		g := &groups[places[name]]
		g.members = append(g.members, m)
	}
	for i, g := range groups {
		if len(g.members) > 1 {
			groups[i].label = layout.Text(g.worst().Group) + " × " + layout.Count(int64(len(g.members)))
		}
	}
	if len(groups) <= maxGroups {
		return groups
	}
	var rest group
	for _, g := range groups[maxGroups-1:] {
		rest.members = append(rest.members, g.members...)
	}
	rest.label = layout.Count(int64(len(rest.members))) + " others"
	return append(groups[:maxGroups-1], rest)
}

// roll names the first few groups, and counts the subscribers in the rest.
func roll(groups []group) string {
	const few = 5
	var labels []string
	var more int
	for i, g := range groups {
		if i < few {
			labels = append(labels, g.label)
		} else {
			more += len(g.members)
		}
	}
	if more > 0 {
		labels = append(labels, "and "+counted(more, "more subscribers"))
	}
	return strings.Join(labels, ", ")
}

func standing(r *report.Report, m scenario.Copy) rank.Standing {
	stats := r.Total.Subscribers[m.Name]
	return rank.Standing{
		Unaccounted: stats.Unaccounted, Slow: m.Role == scenario.Slow,
		Owed: stats.Sum(), Completed: stats.Completed, AgeP99: float64(stats.AgeEnd.P99),
	}
}

// accounts returns the group's rows of the conservation table.
func (g group) accounts(r *report.Report) []report.Account {
	members := g.names()
	return slices.DeleteFunc(slices.Clone(r.Conservation), func(a report.Account) bool { return !members[a.Subscriber] })
}

// names is the set of the members' names.
func (g group) names() map[string]bool {
	names := make(map[string]bool, len(g.members))
	for _, m := range g.members {
		names[m.Name] = true
	}
	return names
}
