package html

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// page is what report.html is given.
type page struct {
	*report.Report
	Title    string
	Summary  []string
	Timeline timeline
	Ledger   ledger
	groups   []group
}

type fact struct{ Name, Value string }

func newPage(r *report.Report) page {
	groups := groupsOf(r)
	return page{
		Report:   r,
		Title:    title(r),
		Summary:  summary(r),
		Timeline: newTimeline(r, groups),
		Ledger:   newLedger(r, groups),
		groups:   groups,
	}
}

func title(r *report.Report) string { return layout.Text(cmp.Or(r.Scenario.Name, "unnamed scenario")) }

// Passed returns the checks that are not among the unmet.
func (p page) Passed() []report.Check {
	return list.Filter(p.Checks, func(c report.Check) bool { return c.Verdict == report.Pass })
}

// Cautions returns the first warnings.
func (p page) Cautions() *layout.Table {
	return layout.List("Warnings", p.Warnings, maxLines, layout.Text)
}

// Source returns the scenario as a file.
func (p page) Source() (string, error) {
	source, err := p.Scenario.YAML()
	return string(source), err
}

func summary(r *report.Report) []string {
	parts := []string{
		fmt.Sprintf("%d of %s passed", len(r.Checks)-len(r.Unmet()), counted(len(r.Checks), "checks")),
		counted(r.Total.Published, "events") + " in " + layout.Quantity(seconds(r.Ending.At), "") + " s",
		counted(len(r.Scenario.Members()), "subscribers"),
		layout.Text(string(r.Clock)) + " clock",
	}
	if r.Ending.Reason != report.Finished {
		ending := "stopped: " + strings.ReplaceAll(string(r.Ending.Reason), "_", " ")
		if r.Ending.Detail != "" {
			ending += " (" + r.Ending.Detail + ")"
		}
		parts = append(parts, layout.Text(ending))
	}
	return parts
}

// maxLines is the length of a list before the reader is better served by the JSON.
const maxLines = 30

func (p page) Evidence() []*layout.Table {
	// The list may be cut, so what nobody declared goes first.
	silent := list.Filter(p.Losses, func(l report.Loss) bool { return l.Outcome == report.Unaccounted })
	declared := list.Filter(p.Losses, func(l report.Loss) bool { return l.Outcome != report.Unaccounted })
	return []*layout.Table{
		layout.List("Stuck", p.Stuck, maxLines, report.Stuck.String),
		layout.List("Violations", p.Violations, maxLines, report.Violation.String),
		layout.List("Losses", append(silent, declared...), maxLines, report.Loss.String),
		layout.List("Incidents", p.Incidents, maxLines, report.Incident.String),
	}
}

func (p page) Setting() (facts []fact) {
	add := func(name, format string, values ...any) {
		facts = append(facts, fact{name, layout.Text(fmt.Sprintf(format, values...))})
	}
	if e := p.Environment; e == nil {
		add("Clock", "simulated, so the machine plays no part")
	} else {
		add("Machine", "%s", e)
		add("Bus", "%s", e.Bus)
		add("Store", "%s", e.Store)
	}
	if seed := p.Scenario.Seed; seed != nil {
		add("Seed", "%d", *seed)
	}
	add("Publisher lag", "p99 %s, max %s", counted(p.Total.PublisherLag.P99, "ms"), counted(p.Total.PublisherLag.Max, "ms"))
	if w := p.Wire; w != nil {
		add("Wire", "%s", w)
	}
	for _, w := range p.Workers {
		state := "clock offset " + counted(w.ClockOffset, "ms") + ", ages within " + counted(w.ClockUncertainty, "ms")
		if w.Died {
			state = "died"
		}
		add("Worker", "%s, with %s: %s", w.Name, counted(len(w.Subscribers), "subscribers"), state)
	}
	if t := p.Telemetry; t != nil && *t != (report.TelemetryDrops{}) {
		add("Telemetry", "%s", t)
	}
	for _, note := range p.Notes {
		add("Note", "%s", note)
	}
	return facts
}

func counted[N int | int64 | uint64 | report.Millis](n N, unit string) string {
	return layout.Quantity(float64(n), unit)
}

// duration writes a length of time in the unit that suits it.
func duration(m report.Millis) string {
	if m < 1000 {
		return counted(m, "ms")
	}
	return layout.Number(seconds(m)) + " s"
}

// instant writes a time since the start of the run.
func instant(at report.Millis) string {
	return humanize.Commaf(math.Round(float64(at)/10)/100+0) + " s"
}

func seconds(m report.Millis) float64 { return float64(m) / 1000 }
