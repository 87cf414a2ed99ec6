// Package trials holds and prints the result of pressure check.
//
// Each trial is an ordinary run, and has that run's verdict, with one exception: a trial
// whose fault never reached the program has shown nothing, and is inconclusive.
package trials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// Name is one of the trials.
type Name string

const (
	Steady     Name = "steady"
	Backlog    Name = "backlog"
	Kill       Name = "kill"
	Deploy     Name = "deploy"
	Freeze     Name = "freeze"
	Disconnect Name = "disconnect"
	Outage     Name = "outage"
	Poison     Name = "poison"
)

// Names are all the trials, in the order in which they are listed.
var Names = []Name{Steady, Backlog, Kill, Deploy, Freeze, Disconnect, Outage, Poison}

// NeedsStandIn reports whether a trial makes the program's downstream service fail.
func (n Name) NeedsStandIn() bool { return n == Outage || n == Poison }

// NotRun is the verdict of a trial that the witness does not allow. It leaves the check's alone.
const NotRun report.Verdict = "not_run"

// Result is what a check found.
type Result struct {
	Verdict report.Verdict `json:"verdict"`
	Command string         `json:"command"`
	Bus     string         `json:"bus"`
	Witness report.Witness `json:"witness"`
	Member  Member         `json:"member"`
	Trials  []Trial        `json:"trials"`
}

// Member is what was measured of one process, alone.
type Member struct {
	Capacity float64       `json:"capacity"`         // events a second
	StartUp  report.Millis `json:"start_up_ms"`      // until its first receipt
	Exit     report.Millis `json:"exit_ms"`          // from SIGTERM, when idle
	Killed   bool          `json:"killed,omitempty"` // since it had not exited by then
}

// Trial is one run and what it showed.
type Trial struct {
	Name    Name           `json:"name"`
	Verdict report.Verdict `json:"verdict"`

	Events   int64 `json:"events"`
	Lost     int64 `json:"lost"`     // acknowledged and never done, poison apart
	Repeated int64 `json:"repeated"` // receipts after an event's first
	Stuck    int64 `json:"stuck"`    // never done, and still in the broker

	// Unless it passed: what was found, the habit that does this, and what to change.
	Cause  string `json:"cause"`
	Habit  string `json:"habit,omitempty"`
	Remedy string `json:"remedy"`
	Rerun  string `json:"rerun,omitempty"` // the command that runs this trial alone

	// Report is nil if the run did not start. Its one Program has the processes and the IDs.
	Report *report.Report `json:"report,omitempty"`
}

// Measured reads the record of a run that measured its one member.
func Measured(p report.Program) Member {
	m := Member{Capacity: p.Capacity}
	for _, process := range p.Processes {
		m.StartUp = max(m.StartUp, process.StartUp)
		for _, s := range process.Signals {
			if m.Killed = s.Kind == report.Kill; s.Kind == report.Stop {
				m.Exit = process.Ended - s.At
			}
		}
	}
	return m
}

// Service is the time for each event that gives one worker this capacity.
func (m Member) Service() time.Duration {
	if m.Capacity == 0 {
		return 0
	}
	return input.Rounded(time.Duration(float64(time.Second) / m.Capacity))
}

func (m Member) String() string {
	exit := "exits %v after SIGTERM"
	if m.Killed {
		exit = "has not exited %v after SIGTERM"
	}
	return fmt.Sprintf("one member does %s events a second (service: %v, start_up: %v), and "+exit,
		layout.Number(m.Capacity), m.Service(), input.Rounded(m.StartUp.Duration()), input.Rounded(m.Exit.Duration()))
}

// Of reads a trial's report.
func Of(name Name, r *report.Report) Trial {
	a, p := r.Conservation[0], r.Programs[0]
	t := Trial{
		Name: name, Verdict: r.Verdict, Report: r,
		Events: a.Published, Lost: a.Dropped + a.Failed - p.Poisoned, Repeated: p.Repeats, Stuck: a.Pending,
	}
	if cause, remedy := t.doubt(); cause != "" {
		t.Verdict, t.Cause, t.Remedy = report.Inconclusive, cause, remedy
	} else if t.Verdict != report.Pass {
		t.explain()
	}
	return t
}

// Unfinished is a trial whose run could not start.
func Unfinished(name Name, err error) Trial {
	if errors.Is(err, context.Canceled) {
		return Trial{Name: name, Verdict: report.Inconclusive, Cause: "it was interrupted before it began"}
	}
	return Trial{Name: name, Verdict: report.Inconclusive, Cause: fmt.Sprint("it could not start: ", err)}
}

// Skipped is a trial that needs the stand-in, in a check by lines.
func Skipped(name Name) Trial {
	return Trial{Name: name, Verdict: NotRun, Cause: "needs the downstream stand-in, in place of --done"}
}

// Conclude gives the result the worst of its trials' verdicts.
func (r *Result) Conclude() {
	r.Verdict = report.Inconclusive // if nothing was run
	for _, verdict := range []report.Verdict{report.Pass, report.Inconclusive, report.Fail} {
		if len(r.With(verdict)) > 0 {
			r.Verdict = verdict
		}
	}
}

// With returns the trials that have a verdict.
func (r *Result) With(verdict report.Verdict) []Trial {
	return list.Filter(r.Trials, func(t Trial) bool { return t.Verdict == verdict })
}

// Caveat says what a pass takes on trust, if anything.
func (r *Result) Caveat() string {
	switch passed := r.With(report.Pass); {
	case len(passed) == 0:
		return ""
	case r.Witness == report.Downstream:
		return layout.Text("Each PASS takes the call " + passed[0].program().Receipt + " for the work. No other call is made to fail.")
	}
	return "Each PASS trusts that the line which matches --done is printed only after the work has taken effect."
}

// WriteJSON writes the result, with each trial's report.
func (r *Result) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
