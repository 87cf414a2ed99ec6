package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

func (p *printer) memberTable() {
	t := layout.Table{
		Title:  "Members (idle counts only while events waited)",
		Header: []string{"member", ">completed", ">busy ms", ">idle ms"}, MaxRows: maxRows,
	}
	for _, m := range p.members {
		members := p.Total.Subscribers[m.Name].Members
		for n := range len(members) {
			name := fmt.Sprint(m.Name, "-", n+1)
			t.Row(layout.Name(name), layout.Count(members[name].Completed), number(members[name].Busy), number(members[name].Idle))
		}
	}
	t.Print(p.out)
}

func (p *printer) scalingTable() {
	t := layout.Table{Title: "Scalings", Header: []string{">at", "subscriber", ">backlog", ">from", ">to"}, MaxRows: maxRows}
	for _, s := range p.Scalings {
		t.Row(instant(s.At), layout.Name(s.Subscriber), layout.Count(s.Backlog), strconv.Itoa(s.From), strconv.Itoa(s.To))
	}
	t.Print(p.out)
}

// costTable is for the subscribers whose members change.
func (p *printer) costTable() {
	t := layout.Table{Title: "Cost", Header: []string{"subscriber", ">member-seconds", ">members on average", ">at most"}, MaxRows: maxRows}
	seconds := min(p.Ending.At.Duration(), p.Scenario.Length()).Seconds()
	for _, m := range p.members {
		stats := p.Total.Subscribers[m.Name]
		if mean := stats.MemberSeconds / seconds; stats.MemberSeconds > 0 && (m.ReplacesMembers() || mean < float64(stats.MembersMax)-1e-6) {
			t.Row(layout.Name(m.Name), layout.Count(int64(math.Round(stats.MemberSeconds))), fmt.Sprintf("%.1f", mean), strconv.Itoa(stats.MembersMax))
		}
	}
	t.Print(p.out)
}

func (p *printer) partitionTable() {
	const shown = 8
	for _, m := range p.members {
		partitions := p.Total.Subscribers[m.Name].Partitions
		t := layout.Table{
			Title:  "Partitions of " + layout.Name(m.Name) + ", the worst first",
			Header: []string{">partition", ">lag max", ">lag at the end"}, MaxRows: shown,
		}
		order := indexes(partitions)
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(partitions[b].LagMax, partitions[a].LagMax) })
		for _, i := range order {
			t.Row(strconv.Itoa(i), layout.Count(partitions[i].LagMax), layout.Count(partitions[i].LagEnd))
		}
		t.Print(p.out)
	}
}

func (p *printer) stageTable() {
	t := layout.Table{Title: "Stages", Header: []string{"stage", ">queue max", ">adds to the mean age, ms", ">share"}, MaxRows: maxRows}
	if wait, end := p.publisherWait(), p.oldestEnd("", map[string]Millis{}); len(p.Stages) > 0 && wait >= 1 {
		t.Row("(publisher)", "-", number(wait), fmt.Sprintf("%.0f%%", 100*wait/max(wait, end)))
	}
	for _, s := range p.Stages {
		t.Row(layout.Name(s.Subscriber), layout.Count(s.QueueMax), number(s.Adds), fmt.Sprintf("%.0f%%", 100*s.Share))
	}
	t.Print(p.out)
}
