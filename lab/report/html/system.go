package html

import (
	"maps"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	maxBranches = 4 // from one topic, besides stages and those that a check names
	maxAcross   = 2 // topics in a row that fit across the page; a longer pipeline is drawn downwards
)

// system is the way that events take: a tree from the publisher through topics,
// subscribers and stages. One that is reached by a second way is only named there.
type system struct {
	Phase, From, Until string // the span of every figure
	Aged               bool   // it gives ages
	Publisher          *node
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
func (s system) Long() bool { return s.Publisher.Depth() > maxAcross }

// newSystem returns nil if no phase lasted any time.
func newSystem(r *report.Report, groups []group) *system {
	phase, ok := mostStrained(r)
	if !ok {
		return nil
	}
	d := diagram{Report: r, phase: phase, findings: findingsOf(r), groups: groups, drawn: map[int]bool{}}
	for _, stats := range phase.Subscribers {
		d.longestQueue = max(d.longestQueue, stats.QueueMax)
	}
	for _, g := range groups {
		topics := map[string]bool{}
		for _, m := range g.members {
			for _, topic := range r.Scenario.TopicsOf(m.Subscriber) {
				topics[topic] = true
			}
		}
		d.hears = append(d.hears, topics)
	}
	publisher := d.publisher()
	publisher.Next = d.topicsFrom(map[string]bool{"": true})
	return &system{Phase: layout.Text(phase.Name), From: instant(phase.Start), Until: instant(phase.End), Aged: len(r.Stages) > 0, Publisher: publisher}
}

// diagram is a system that is being drawn.
type diagram struct {
	*report.Report
	phase        span
	findings     []report.Check
	groups       []group
	hears        []map[string]bool // each group's topics
	drawn        map[int]bool      // by group
	longestQueue int64
}

// route is the topics that one sender publishes to and that the same groups hear.
type route struct {
	topics  map[string]bool
	classes []scenario.Class
	groups  []int
}

// classesFrom returns the classes that any of the senders publishes. The publisher has no name.
func (d diagram) classesFrom(senders map[string]bool) []scenario.Class {
	return list.Filter(d.Scenario.Classes, func(c scenario.Class) bool { return senders[c.From] })
}

func (d diagram) routesFrom(senders map[string]bool) (routes []route) {
	for _, class := range d.classesFrom(senders) {
		topic := d.Scenario.TopicOf(class)
		var groups []int
		for i, topics := range d.hears {
			if topics[topic] {
				groups = append(groups, i)
			}
		}
		i := slices.IndexFunc(routes, func(r route) bool { return slices.Equal(r.groups, groups) })
		if i < 0 {
			i, routes = len(routes), append(routes, route{topics: map[string]bool{}, groups: groups})
		}
		routes[i].topics[topic], routes[i].classes = true, append(routes[i].classes, class)
	}
	return routes
}

func (d diagram) topicsFrom(senders map[string]bool) (nodes []*node) {
	for _, r := range d.routesFrom(senders) {
		n := d.topic(slices.Sorted(maps.Keys(r.topics)), r.classes)
		n.Next = d.listeners(r.groups)
		nodes = append(nodes, n)
	}
	return nodes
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
