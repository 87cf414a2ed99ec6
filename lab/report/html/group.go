package html

import (
	"slices"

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
	members []scenario.Member // the most troubled first
}

func (g group) worst() scenario.Member { return g.members[0] }

// groupsOf gives each subscriber a group, the most troubled first. If that makes
// too many, copies share one, and then so do the least troubled.
func groupsOf(r *report.Report) (groups []group) {
	members := r.Scenario.Members()
	slices.SortStableFunc(members, func(a, b scenario.Member) int { return rank.Compare(standing(r, b), standing(r, a)) })

	places := map[string]int{}
	for _, m := range members {
		name := m.Name
		if len(members) > maxGroups {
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

func standing(r *report.Report, m scenario.Member) rank.Standing {
	stats := r.Total.Subscribers[m.Name]
	return rank.Standing{
		Unaccounted: stats.Unaccounted, Slow: m.Role == scenario.Slow,
		Owed: stats.Sum(), Completed: stats.Completed, AgeP99: float64(stats.AgeEnd.P99),
	}
}

// names is the set of the members' names.
func (g group) names() map[string]bool {
	names := make(map[string]bool, len(g.members))
	for _, m := range g.members {
		names[m.Name] = true
	}
	return names
}
