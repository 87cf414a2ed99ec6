package html

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	maxBranches = 4 // from one topic, besides stages and those that a check names
	maxAcross   = 2 // topics in a row that fit across the page; a longer pipeline is drawn downwards
)

// diagram is the way that events take: a tree from the publisher through topics,
// subscribers and stages. One that is reached by a second way is only named there.
type diagram struct {
	*report.Report
	Phase        span // of every figure
	Publisher    *node
	findings     []report.Check
	groups       []group
	drawn        map[int]bool // by group
	longestQueue int64
}

// node is a box of the diagram.
type node struct {
	Kind    string // publisher, topic, subscriber, again or more; each has a style in system.css
	Name    string
	View    int // a subscriber's place in the timeline's list
	Setup   string
	Flow    string
	Backlog *backlog
	Facts   []string
	Causes  []string // the checks whose failure it is blamed for
	Fails   []string // the others that failed on its figures
	Next    []*node
}

// Depth is how many topics the longest way from the node passes through.
func (n *node) Depth() int {
	depth := list.Max(n.Next, (*node).Depth)
	if n.Kind == "topic" {
		depth++
	}
	return depth
}

// Long reports whether the diagram would not fit from left to right.
func (d diagram) Long() bool { return d.Publisher.Depth() > maxAcross }

// System returns nil if no phase lasted any time.
func (p page) System() *diagram {
	phase, ok := mostStrained(p.Report)
	if !ok {
		return nil
	}
	d := &diagram{Report: p.Report, Phase: phase, findings: findingsOf(p.Report), groups: p.groups, drawn: map[int]bool{}}
	for _, stats := range phase.Subscribers {
		d.longestQueue = max(d.longestQueue, stats.QueueMax)
	}
	d.Publisher = d.publisher()
	d.Publisher.Next = d.topicsFrom(map[string]bool{"": true})
	return d
}

// classesFrom returns the classes that any of the senders publishes. The publisher has no name.
func (d diagram) classesFrom(senders map[string]bool) []scenario.Class {
	return list.Filter(d.Scenario.Classes, func(c scenario.Class) bool { return senders[c.From] })
}

// receivers returns the places of the groups in which anyone receives a class.
func (d diagram) receivers(class scenario.Class) (groups []int) {
	for i, g := range d.groups {
		if slices.ContainsFunc(g.members, func(m scenario.Copy) bool { return d.Scenario.Receives(m.Subscriber, class) }) {
			groups = append(groups, i)
		}
	}
	return groups
}

// topicsFrom draws as one box the senders' topics that the same groups hear.
func (d diagram) topicsFrom(senders map[string]bool) []*node {
	routes := list.Partition(d.classesFrom(senders), func(c scenario.Class) string { return fmt.Sprint(d.receivers(c)) })
	return list.Map(routes, d.topic)
}

// listeners draws the first few groups, every stage and any that a check names, and counts the rest.
func (d diagram) listeners(groups []int) (nodes []*node) {
	var more int
	for place, i := range groups {
		if n := d.follow(i); place < maxBranches || len(n.Next)+len(n.Causes)+len(n.Fails) > 0 {
			nodes = append(nodes, n)
		} else {
			more += len(d.groups[i].members)
			d.drawn[i] = n.Kind == "again" // another topic may have room for it
		}
	}
	if more > 0 {
		nodes = append(nodes, &node{Kind: "more", Name: counted(more, "more subscribers")})
	}
	return nodes
}

// follow draws a group and all that comes after it, the first time that it is reached.
func (d diagram) follow(i int) *node {
	g := d.groups[i]
	if d.drawn[i] {
		return &node{Kind: "again", Name: g.label, View: i, Setup: "shown above"}
	}
	d.drawn[i] = true
	n := d.subscriber(g)
	n.View, n.Next = i, d.topicsFrom(g.names())
	return n
}
