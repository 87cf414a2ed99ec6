package html

import (
	"cmp"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// card is a check, with what was measured, over which span and against what.
type card struct {
	report.Check
	Promise                 string // empty for an expectation, whose promise is its limit
	Measured, Over, Against string
	Found                   string // what Detail has to add
}

// measure is what a kind of check observes, over what unless its reading names a phase, and the setting that is its limit.
type measure struct{ what, over, setting string }

const (
	ageP99    = "the 99th percentile of the time from when an event was due until its handling ended"
	staleness = "the longest that a key waited for an update to be served"
	anyPhase  = "the worst of the phases that it applies to"
)

// measures are keyed by a check's name or, if it can observe several things, by its name and unit.
var measures = map[string]measure{
	"conservation":              {what: "events that did not end in exactly one known outcome"},
	"durable_safety":            {what: "accepted commands that were not kept safe"},
	"work_done":                 {what: "work that was left undone, and that the scenario does not excuse"},
	"keeps_up":                  {what: "how far a backlog grew", over: anyPhase},
	"final_state":               {what: "state keys whose last value was not the last to take effect"},
	"order":                     {what: "events that were handed over out of turn"},
	"no_duplicates":             {what: "events that took effect again"},
	"effects_once":              {what: "effects that the handler reported again"},
	"backlog":                   {what: "events that were still waiting at the end"},
	"integrity":                 {what: "events that were altered, or delivered to the wrong subscriber"},
	"offered_load ms":           {what: "the 99th percentile of the time from when an event was due until it was published", over: anyPhase},
	"offered_load events":       {what: "planned events that did not reach the bus", over: anyPhase},
	"healthy_isolation ms":      {ageP99, anyPhase, "slo.healthy_age_p99"},
	"healthy_isolation outages": {what: "the times that a healthy subscriber was cut off"},
	"controlled_age":            {ageP99 + ", once the policies had settled", anyPhase, "slo.controlled_age_p99"},
	"controlled_staleness":      {staleness + ", once the policies had settled", anyPhase, "slo.controlled_staleness"},
	"recovery":                  {"the time until queue and age were back under their targets for good", anyPhase, "slo.recovery.within"},
	"memory_return":             {what: "the memory in use after recovery", over: anyPhase},
	"stability":                 {what: "returns to controlled mode under the same load"},
	"progress":                  {what: "the longest that work stood still"},
	"workers":                   {what: "worker processes that died"},
	"exit_in_grace":             {what: "members that had not exited when their grace ran out"},
	"acknowledged":              {what: "events that were done and never acknowledged"},
	"line_before_ack":           {what: "subscribers that acknowledged an event before they printed its line"},
	"memory_limit":              {what: "stops for lack of memory"},
	"interrupted":               {what: "stops before the end"},
}

// expected holds what the limits of an expectation observe, outcomes apart.
var expected = map[string]string{
	"age_p99":    ageP99,
	"age_max":    "the longest time from when an event was due until its handling ended",
	"staleness":  staleness,
	"queue_max":  "the most events that waited at once",
	"held_bytes": "the most payload that one member held",
	"duplicates": "deliveries of an event after its first",
}

func newCard(r *report.Report, c report.Check) card {
	k := card{Check: c, Promise: c.Promise(), Found: c.Detail}
	m := cmp.Or(measures[c.Name+" "+c.Unit], measures[c.Name])
	if who, limit, phase := c.Expectation(); limit != "" {
		k.Promise, m = "", expectation(r, who, limit, phase)
	}
	k.Measured, k.Over = m.what, cmp.Or(m.over, lasting("the whole run", r.Total))

	if c.Reading != nil {
		k.locate(r, *c.Reading)
	}
	if k.Against = "at most "; c.AtLeast {
		k.Against = "at least "
	}
	if k.Against += layout.Quantity(c.Limit, c.Unit); m.setting != "" {
		k.Against += ", from " + m.setting
	}
	return k
}

// expectation is the measure of a limit in expect, which holds for the whole run if phase is empty.
func expectation(r *report.Report, who, limit, phase string) measure {
	m := measure{what: cmp.Or(expected[limit], "events whose outcome was "+limit), setting: "expect." + who + "." + limit}
	if phase != "" {
		m.over, m.setting = "phase "+phase+", which never began", m.setting+" in that phase"
	}
	if p, began := r.Phase(phase); began {
		m.over = lasting("phase "+p.Name, p)
	}
	return m
}

// locate says whose figure was observed, and when.
func (k *card) locate(r *report.Report, at report.Reading) {
	k.Over = lasting("the whole run", r.Total)
	if p, began := r.Phase(at.Phase); began {
		k.Over = lasting("phase "+p.Name, p)
	}
	switch at.Figure {
	case report.FigureStaleness:
		k.Measured = staleness
	case report.FigureWaiting:
		k.Measured = "the age of the oldest event that waited"
	case report.FigureWorstSpan:
		k.Over = "the worst stretch of " + k.Over
	}
	if at.Of != "" {
		k.Measured = "at " + layout.Name(at.Of) + ", " + k.Measured
	}
	// Found need not say that again.
	k.Found = strings.TrimSuffix(strings.TrimPrefix(k.Found+"; ", at.String()+"; "), "; ")
}

func lasting(name string, p report.Phase) string {
	return name + ", " + instant(p.Start) + " to " + instant(p.End)
}
