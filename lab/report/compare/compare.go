// Package compare sets two reports side by side and says whether the second is
// worse.
//
// Phases, subscribers, classes and tenants are matched by name; what only one
// report has shows as a difference of scenario. The new report has regressed if
// a check fails that did not before, or if a figure got worse by more than its
// [Tolerance]. Dropping a check or loosening its limit hides neither, and
// fixes nothing. Nor does less load, a milder fault or a weaker guarantee.
//
// Two runs are two samples, so the default tolerances are wide; to see a small
// change, repeat the runs and give them to benchstat.
package compare

import (
	"maps"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Comparison is everything that differs between two reports.
type Comparison struct {
	OldVerdict report.Verdict `json:"old_verdict"`
	NewVerdict report.Verdict `json:"new_verdict"`

	// Unmatched is set when no subscriber is in both, so that none was compared.
	Unmatched bool `json:"unmatched,omitempty"`

	Scenario []Difference  `json:"scenario"`
	Machine  []Difference  `json:"machine"` // the clock and the environment
	Checks   []CheckChange `json:"checks"`
	Moves    []Move        `json:"moves"` // of the whole run, then of each phase
}

// Move is a figure that changed.
type Move struct {
	Phase      string  `json:"phase,omitempty"`      // empty for the whole run
	Settled    bool    `json:"settled,omitempty"`    // only the part of a controlled phase after its settling time
	Subscriber string  `json:"subscriber,omitempty"` // empty for the publisher
	Part       string  `json:"part,omitempty"`       // a class or a tenant; empty for all events
	Figure     Figure  `json:"figure"`
	Old, New   float64 `json:"-"`              // infinite for a recovery that never came
	Regressed  bool    `json:"regressed"`      // it got worse by more than its tolerance
	Cost       bool    `json:"cost,omitempty"` // likewise, but it is the price of a fix and no tolerance was set for it
	Improved   bool    `json:"-"`              // the way back would be a regression

	group string // the subscriber's name, without the number of its copy
}

// worse is how far the figure moved in the bad direction.
func (m Move) worse() float64 {
	if m.Figure == Throughput || m.Figure == Figure(report.Completed) {
		return m.Old - m.New
	}
	return m.New - m.Old
}

// Reports compares two judged reports. Nil tolerances are the defaults.
func Reports(before, after *report.Report, tolerances Tolerances) *Comparison {
	c := &comparer{before: before, after: after, tolerances: tolerances, Comparison: Comparison{
		OldVerdict: before.Verdict,
		NewVerdict: after.Verdict,
		Scenario:   differences(before.Scenario, after.Scenario),
		Machine:    differences(machine{before.Clock, before.Environment}, machine{after.Clock, after.Environment}),
		Moves:      []Move{},
	}}
	c.Checks = checkChanges(before, after, c.Scenario)
	members := after.Scenario.Members()
	c.members = list.Filter(members, func(m scenario.Copy) bool {
		_, both := before.Total.Subscribers[m.Name]
		return both
	})
	c.Unmatched = len(members) > 0 && len(c.members) == 0

	var previous pair
	c.span("", pair{before.Total, after.Total}, previous)
	for _, phase := range after.Phases {
		if old, ok := before.Phase(phase.Name); ok {
			c.span(phase.Name, pair{old, phase}, previous)
			previous = pair{old, phase}
		}
	}
	c.scalings()
	c.recoveries()
	return &c.Comparison
}

// A pair is one phase, or the whole run, in both reports.
type pair struct{ old, new report.Phase }

type comparer struct {
	Comparison
	before, after *report.Report
	tolerances    Tolerances
	members       []scenario.Copy // that are in both
}

// throughput over the whole run leaves out the final drain, which lasts as long as the
// slowest subscriber needs and so says nothing of the others.
func throughput(r *report.Report, at Move) float64 {
	var completed int64
	var length report.Millis
	for _, p := range r.Phases {
		if at.Phase == "" || at.Phase == p.Name {
			completed, length = completed+p.Subscribers[at.Subscriber].Completed, length+p.End-p.Start
		}
	}
	return report.Phase{End: length}.Rate(completed)
}

func worstLag(stats report.Stats) int64 {
	return list.Max(stats.Partitions, func(p report.Partition) int64 { return p.LagMax })
}

// note records a figure at a place if it moved. Only a judged one can regress.
func note[N ~int | ~int64 | ~float64](c *comparer, at Move, figure Figure, old, new N, judged bool) {
	if old != new {
		at.Figure, at.Old, at.New = figure, float64(old), float64(new)
		_, chosen := c.tolerances[figure]
		worse := judged && !c.tolerance(at).allows(at.Old, at.worse())
		at.Cost = worse && !chosen && c.fixed()
		at.Regressed = worse && !at.Cost
		at.Improved = judged && !c.tolerance(at).allows(at.New, -at.worse())
		c.Moves = append(c.Moves, at)
	}
}

// tolerance makes no allowance for noise where commands were never lost before.
func (c *comparer) tolerance(m Move) Tolerance {
	if chosen, ok := c.tolerances[m.Figure]; ok {
		return chosen
	}
	ofCommands := func(class scenario.Class) bool { return class.Name == m.Part && class.Kind == scenario.Command }
	if m.Old == 0 && slices.Contains(losses, report.Outcome(m.Figure)) && slices.ContainsFunc(c.after.Scenario.Classes, ofCommands) {
		return Tolerance{}
	}
	return figures[m.Figure].tolerance
}

var losses = []report.Outcome{report.Failed, report.Dropped, report.Unaccounted}

func (c *comparer) span(name string, p, previous pair) {
	note(c, Move{Phase: name}, PublisherLag, p.old.PublisherLag.P99, p.new.PublisherLag.P99, true)
	for _, m := range c.members {
		old, now := p.old.Subscribers[m.Name], p.new.Subscribers[m.Name]
		at := Move{Phase: name, Subscriber: m.Name, group: m.Group}
		// Completing less is no regression for one that had less to do and kept up.
		lessToDo := previous.new.Subscribers[m.Name].QueueEnd+p.new.Owed(m.Name) < previous.old.Subscribers[m.Name].QueueEnd+p.old.Owed(m.Name)
		relieved := lessToDo && now.QueueEnd <= old.QueueEnd
		note(c, at, Throughput, throughput(c.before, at), throughput(c.after, at), !relieved)
		c.ages(at, &old.AgeEnd, &now.AgeEnd)
		note(c, at, Staleness, old.StalenessMax, now.StalenessMax, true)
		note(c, at, QueueMax, old.QueueMax, now.QueueMax, true)
		if len(old.Partitions) > 0 && len(now.Partitions) > 0 {
			note(c, at, PartitionLag, worstLag(old), worstLag(now), true)
		}
		if old.MembersMax > 0 && now.MembersMax > 0 {
			// Without an autoscaler the members are the author's choice, and no regression unless asked to be.
			_, asked := c.tolerances[MemberSeconds]
			note(c, at, MemberSeconds, math.Round(old.MemberSeconds), math.Round(now.MemberSeconds), name == "" && (m.Autoscale != nil || asked))
			note(c, at, MembersMax, old.MembersMax, now.MembersMax, true)
		}
		if old.Settled != nil && now.Settled != nil {
			at := at
			at.Settled = true
			c.ages(at, &old.Settled.AgeEnd, &now.Settled.AgeEnd)
			note(c, at, Staleness, old.Settled.StalenessMax, now.Settled.StalenessMax, true)
			note(c, at, QueueMax, old.Settled.QueueMax, now.Settled.QueueMax, true)
		}
		c.parts(at, old.Classes, now.Classes, relieved)
		c.parts(at, old.Tenants, now.Tenants, relieved)
	}
}

func (c *comparer) ages(at Move, old, now *report.Dist) {
	if old != nil && now != nil && old.Count > 0 && now.Count > 0 {
		note(c, at, AgeP50, old.P50, now.P50, true)
		note(c, at, AgeP99, old.P99, now.P99, true)
		note(c, at, AgeMax, old.Max, now.Max, true)
	}
}

func (c *comparer) parts(at Move, before, after map[string]report.Part, relieved bool) {
	// An outcome that only slid into another phase is no worse, so counts are
	// judged over the whole run alone.
	judged := at.Phase == ""
	for _, at.Part = range slices.Sorted(maps.Keys(after)) {
		old, ok := before[at.Part]
		if !ok {
			continue
		}
		now := after[at.Part]
		for outcome, count := range now.All() {
			note(c, at, Figure(outcome), old.Of(outcome), count, judged && !(relieved && outcome == report.Completed))
		}
		note(c, at, Duplicates, old.Duplicates, now.Duplicates, judged)
		c.ages(at, old.AgeEnd, now.AgeEnd)
	}
}

func (c *comparer) scalings() {
	whose := func(s report.Scaling) string { return s.Subscriber }
	old, now := list.Group(c.before.Scalings, whose), list.Group(c.after.Scalings, whose)
	for _, m := range c.members {
		note(c, Move{Subscriber: m.Name, group: m.Group}, Scalings, len(old[m.Name]), len(now[m.Name]), true)
	}
}

func (c *comparer) recoveries() {
	type place struct{ subscriber, phase string }
	took := map[place]float64{}
	for _, old := range c.before.Recoveries {
		took[place{old.Subscriber, old.Phase}] = timeOf(old)
	}
	groups := map[string]string{}
	for _, m := range c.members {
		groups[m.Name] = m.Group
	}
	for _, now := range c.after.Recoveries {
		if old, ok := took[place{now.Subscriber, now.Phase}]; ok {
			note(c, Move{Phase: now.Phase, Subscriber: now.Subscriber, group: groups[now.Subscriber]}, Recovery, old, timeOf(now), true)
		}
	}
}

func timeOf(r report.Recovery) float64 {
	if !r.Recovered {
		return math.Inf(1)
	}
	return float64(r.After)
}
