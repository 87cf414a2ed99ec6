package html

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// backlog is a queue's or a partition's, with the longest of its kind for scale.
type backlog struct{ Peak, End, Longest int64 }

// PeakWidth is the peak as a percentage of the longest.
func (b backlog) PeakWidth() float64 { return width(b.Peak, b.Longest) }

// EndWidth is what was left as a percentage of the longest.
func (b backlog) EndWidth() float64 { return width(b.End, b.Longest) }

func width(part, whole int64) float64 { return float64(1000*part/max(part, whole, 1)) / 10 }

func (d diagram) rate(events int64) string { return layout.Number(d.phase.Rate(events)) + "/s" }

// spent adds a fact about time in the phase, if it is as much as a hundredth of it.
func (d diagram) spent(n *node, time report.Millis, what string) {
	if time > 0 && time >= (d.phase.End-d.phase.Start)/100 {
		n.Facts = append(n.Facts, what+" for "+duration(time))
	}
}

func (d diagram) publisher() *node {
	n := &node{Kind: "publisher", Name: "publisher", Flow: d.rate(d.phase.Published)}
	if d.Scenario.Publishers > 1 {
		n.Name = counted(d.Scenario.Publishers, "publishers")
	}
	d.spent(n, d.phase.PublisherBlocked, "blocked")
	return n
}

// topic takes its flow from the subscriber that was owed most of each class: another may have been away.
func (d diagram) topic(names []string, classes map[string]bool) *node {
	var events int64
	for class := range classes {
		var most int64
		for _, stats := range d.phase.Subscribers {
			most = max(most, stats.Classes[class].Published)
		}
		events += most
	}
	n := &node{Kind: "topic", Name: layout.Text(layout.Some(names, 3, ", ")), Setup: "topic", Flow: d.rate(events)}
	if len(names) > 1 {
		n.Setup = "topics"
	}
	return n
}

// subscriber shows a group by its member with the longest queue.
func (d diagram) subscriber(g group) *node {
	m := g.longestQueued(d.Report)
	n := &node{Kind: "subscriber", Name: g.label, Setup: setupOf(m.Subscriber)}
	if len(g.members) > 1 {
		n.Setup = "as at " + layout.Text(m.Name) + ": " + n.Setup
	}
	if total, ok := d.Total.Subscribers[m.Name]; ok {
		n.Backlog = &backlog{total.QueueMax, total.QueueEnd, d.longestQueue}
		d.addFlow(n, m)
	} else {
		n.Flow = "no figures"
	}
	members := g.names()
	inGroup := func(name string) bool { return members[name] || name == m.Group }
	for _, f := range d.findings {
		switch {
		case f.Verdict != report.Fail:
		case slices.ContainsFunc(culpritsOf(f), inGroup):
			n.Causes = append(n.Causes, layout.Text(f.Name))
		case slices.ContainsFunc(f.Subscribers, inGroup):
			n.Fails = append(n.Fails, layout.Text(f.Name))
		}
	}
	return n
}

func (d diagram) addFlow(n *node, m scenario.Copy) {
	stats := d.phase.Subscribers[m.Name]
	n.Flow = d.rate(stats.Arrived) + " in, " + d.rate(stats.Completed) + " completed"
	for outcome, events := range stats.All() {
		if outcome != report.Completed && outcome != report.Pending && events > 0 {
			n.Flow += ", " + d.rate(events) + " " + string(outcome)
		}
	}
	// Those in hand at the phase's end are begun and not ended, with no repeat among them.
	if float64(stats.Deliveries) > 1.05*float64(stats.Completed+stats.Failed)+float64(m.Workers*max(1, m.Members)) {
		n.Facts = append(n.Facts, d.rate(stats.Deliveries)+" deliveries")
	}
	d.spent(n, stats.HeldSenders, "held its senders")
	d.spent(n, stats.Blocked, "blocked")
	if i := slices.IndexFunc(d.Scenario.Resources, func(r scenario.Resource) bool { return r.Name == m.Uses }); i >= 0 && d.phase.End > d.phase.Start {
		mean := func(sum report.Millis) string { return layout.Number(float64(sum / (d.phase.End - d.phase.Start))) }
		n.Facts = append(n.Facts, fmt.Sprintf("%s: held %s of %s, with %s waiting",
			layout.Text(m.Uses), mean(stats.SlotsHeld), counted(d.Scenario.Resources[i].Slots, "slots"), mean(stats.SlotsWaited)))
	}
	if i := slices.IndexFunc(d.Stages, func(s report.Stage) bool { return s.Subscriber == m.Name }); i >= 0 {
		n.Facts = append(n.Facts, fmt.Sprintf("adds %s, %.0f%% of the age", duration(d.Stages[i].Adds), 100*d.Stages[i].Share))
	}
}

// setupOf says how a subscriber was declared. A phase may have set it otherwise.
func setupOf(s scenario.Subscriber) string {
	var parts []string
	switch {
	case s.Consume == nil:
	case s.Consume.Kind == scenario.Log:
		parts = append(parts, "log", counted(s.Consume.Partitions, "partitions"), counted(s.Members, "members"))
	default:
		parts = append(parts, "queue", counted(s.Members, "members"))
	}
	if s.Consume == nil || s.Workers > 1 {
		parts = append(parts, counted(s.Workers, "workers"))
	}
	return strings.Join(parts, ", ")
}
