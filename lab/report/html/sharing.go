package html

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// maxRows is how many of a subscriber's members, or partitions, have a row each.
const maxRows = 16

// sharing is how one subscriber's events were spread over its members and partitions.
type sharing struct {
	Subscriber        string
	Members           []work
	Partitions        []lag
	MembersLeftOut    string
	PartitionsLeftOut string
}

// work is what one member did over the run.
type work struct {
	Name string
	report.Member
	Width float64 // of its completions, as a percentage of the most
}

// lag is how far one partition fell behind.
type lag struct {
	Number int
	backlog
	Phase string // in which it peaked
}

func (p page) Sharing() (all []sharing) {
	for _, g := range p.groups {
		name := g.worst().Name
		s := sharing{Subscriber: layout.Text(name)}
		s.addMembers(p.Total.Subscribers[name].Members)
		s.addPartitions(p.Report, name)
		if len(s.Members)+len(s.Partitions) > 0 {
			all = append(all, s)
		}
	}
	return all
}

// addMembers keeps both extremes of a large number: one that hoards is as telling as one that starves.
func (s *sharing) addMembers(members map[string]report.Member) {
	most := list.Max(slices.Collect(maps.Values(members)), func(m report.Member) int64 { return m.Completed })
	// The names end in a number, so the shorter comes first.
	for _, name := range slices.SortedFunc(maps.Keys(members), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }) {
		s.Members = append(s.Members, work{layout.Text(name), members[name], width(members[name].Completed, most)})
	}
	if len(s.Members) > maxRows {
		slices.SortStableFunc(s.Members, func(a, b work) int { return cmp.Compare(b.Completed, a.Completed) })
		from, until := maxRows/2, len(s.Members)-maxRows/2
		s.MembersLeftOut = fmt.Sprintf("These completed most and least. Between them, %s completed %s to %s each.",
			counted(until-from, "more members"), layout.Count(s.Members[until-1].Completed), layout.Count(s.Members[from].Completed))
		s.Members = slices.Delete(s.Members, from, until)
	}
}

// addPartitions keeps, of a large number, those that lagged most.
func (s *sharing) addPartitions(r *report.Report, subscriber string) {
	partitions := r.Total.Subscribers[subscriber].Partitions
	longest := list.Max(partitions, func(p report.Partition) int64 { return p.LagMax })
	for number, p := range partitions {
		s.Partitions = append(s.Partitions, lag{number, backlog{p.LagMax, p.LagEnd, longest}, peakedIn(r, subscriber, number, p.LagMax)})
	}
	if len(s.Partitions) > maxRows {
		slices.SortStableFunc(s.Partitions, func(a, b lag) int { return cmp.Compare(b.Peak, a.Peak) })
		s.PartitionsLeftOut = fmt.Sprintf("These lagged most. The lag of %s was never over %s.",
			counted(len(s.Partitions)-maxRows, "more partitions"), layout.Count(s.Partitions[maxRows].Peak))
		s.Partitions = s.Partitions[:maxRows]
	}
}

func peakedIn(r *report.Report, subscriber string, partition int, peak int64) string {
	if peak == 0 {
		return ""
	}
	for _, p := range r.Phases {
		if partitions := p.Subscribers[subscriber].Partitions; partition < len(partitions) && partitions[partition].LagMax == peak {
			return layout.Text(p.Name)
		}
	}
	return finalDrain
}
