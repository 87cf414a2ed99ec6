package html

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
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

const unrecorded = "rate not recorded"

func (d diagram) rate(events int64) string { return layout.Number(d.Phase.Rate(events)) + "/s" }

// meanOf turns a time that was summed over workers or slots into how many there were, on average.
func (d diagram) meanOf(sum report.Millis) float64 { return float64(sum / d.Phase.length()) }

// spent adds a fact about time in the phase, if it is as much as a hundredth of it.
func (d diagram) spent(n *node, time report.Millis, what string) {
	if time >= d.Phase.length()/100 {
		n.Facts = append(n.Facts, what+" for "+duration(time))
	}
}

func (d diagram) publisher() *node {
	n, publishers := &node{Kind: "publisher", Name: "publisher", Flow: unrecorded}, max(1, d.Scenario.Publishers)
	blocked := "blocked"
	if publishers > 1 {
		n.Name, blocked = counted(publishers, "publishers"), "each blocked"
	}
	switch sent := d.Phase.Sent; {
	case sent != nil:
		n.Flow = d.rate(eventsIn(sent)) + " out"
		if held := d.Phase.heldAtEnd(); held > max(int64(publishers), d.Phase.Planned/100) {
			n.Facts = append(n.Facts, counted(held, "events")+" held at the end")
		}
		d.spent(n, sent.Blocked/report.Millis(publishers), blocked)
		if sent.Wait >= 1 {
			n.Facts = append(n.Facts, "mean wait "+duration(sent.Wait))
		}
	case d.Phase.punctual():
		n.Flow = d.rate(d.Phase.Published) + " out"
	}
	return n
}

// entered returns how many events of a class were published while the phase lasted.
func (d diagram) entered(class scenario.Class) (events int64, known bool) {
	switch stage, known := d.Phase.Subscribers[class.From]; {
	case class.From != "" && class.On == scenario.OnFailure:
		return stage.Failed, known
	case class.From != "":
		return stage.Completed, known
	case d.Phase.Sent != nil:
		return d.Phase.Sent.Classes[class.Name], true
	}
	// An older report has only what was due, and for each subscriber: one may have been away.
	for _, stats := range d.Phase.Subscribers {
		events = max(events, stats.Classes[class.Name].Published)
	}
	return events, events > 0 && d.Phase.punctual()
}

func (d diagram) flowOf(classes []scenario.Class) string {
	var all int64
	for _, class := range classes {
		events, known := d.entered(class)
		if !known {
			return unrecorded
		}
		all += events
	}
	return d.rate(all)
}

func (d diagram) topic(classes []scenario.Class) *node {
	names := slices.Sorted(maps.Keys(list.Set(classes, d.Scenario.TopicOf)))
	n := &node{Kind: "topic", Name: layout.Text(layout.Some(names, 3, ", ")), Setup: "topic", Flow: d.flowOf(classes)}
	if len(names) > 1 {
		n.Setup = "topics"
	}
	if slices.ContainsFunc(classes, func(c scenario.Class) bool { return c.Delay > 0 }) {
		n.Setup += " with a delay"
	}
	n.Next = d.listeners(d.receivers(classes[0]))
	return n
}

// subscriber shows a group by its member with the longest queue.
func (d diagram) subscriber(g group) *node {
	m := g.longestQueued(d.Phase.Phase)
	n := &node{Kind: "subscriber", Name: g.label, Flow: "no figures"}
	if stats, ok := d.Phase.Subscribers[m.Name]; ok {
		n.Setup, n.Flow, n.Backlog = d.setup(m, stats), d.flow(m, stats), &backlog{stats.QueueMax, stats.QueueEnd, d.longestQueue}
		d.addFacts(n, m, stats)
	}
	if len(g.members) > 1 {
		n.Setup = strings.TrimSuffix("as at "+layout.Text(m.Name)+": "+n.Setup, ": ")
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

func (d diagram) flow(m scenario.Copy, stats report.Stats) string {
	flow := d.rate(stats.Arrived+stats.ArrivedAgain) + " in"
	switch {
	case stats.ArrivedAgain > 0:
		flow += " (" + d.rate(stats.ArrivedAgain) + " sent again)"
	case d.Phase.Sent == nil && stats.Duplicates > 0: // an older report does not say where they came from
		flow += " and " + d.rate(stats.Duplicates) + " repeated"
	}
	flow += ", " + d.rate(stats.Completed) + " completed"
	for outcome, events := range stats.All() {
		// The last two were found when the run was over, and did not come about in the phase.
		if events > 0 && outcome != report.Completed && outcome != report.Pending && outcome != report.Unaccounted {
			flow += ", " + d.rate(events) + " " + string(outcome)
		}
	}
	if out := d.classesFrom(map[string]bool{m.Name: true}); len(out) > 0 {
		flow += ", " + d.flowOf(out) + " out"
	}
	return flow
}

func (d diagram) addFacts(n *node, m scenario.Copy, stats report.Stats) {
	if stats.Unaccounted > 0 {
		n.Facts = append(n.Facts, layout.Count(stats.Unaccounted)+" of the phase's events unaccounted")
	}
	if float64(stats.Deliveries) > 1.05*float64(stats.Started) {
		n.Facts = append(n.Facts, d.rate(stats.Deliveries)+" deliveries")
	}
	d.spent(n, stats.HeldSenders, "held its senders")
	d.spent(n, stats.Blocked, "blocked")
	if m.Uses != "" {
		n.Facts = append(n.Facts, fmt.Sprintf("%s: held %s, with %s waiting",
			layout.Text(m.Uses), layout.Quantity(d.meanOf(stats.SlotsHeld), "slots"), layout.Number(d.meanOf(stats.SlotsWaited))))
	}
	if len(d.Stages) > 0 && stats.AgeEnd.Count > 0 {
		n.Facts = append(n.Facts, "mean age "+duration(stats.AgeEnd.Mean))
	}
}

// setup says what a subscriber had at work. A phase, a fault or an autoscaler may have changed what was declared.
func (d diagram) setup(m scenario.Copy, stats report.Stats) string {
	var parts []string
	if m.Consume != nil {
		parts = append(parts, layout.Text(string(m.Consume.Kind)))
	}
	if len(stats.Partitions) > 0 {
		parts = append(parts, counted(len(stats.Partitions), "partitions"))
	}
	switch fewest, most, known := d.Phase.membersReady(m.Name); {
	case known && fewest < most:
		parts = append(parts, layout.Count(int64(fewest))+" to "+layout.Count(int64(most))+" members")
	case known:
		parts = append(parts, counted(most, "members"))
	}
	if busy := d.meanOf(stats.Busy); busy >= 0.001 {
		parts = append(parts, layout.Quantity(busy, "workers")+" busy")
	}
	return strings.Join(parts, ", ")
}
