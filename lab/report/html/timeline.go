package html

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

const (
	maxSteps = 4_000  // of one line: an hour of seconds keeps every window
	allSteps = 12_000 // of one line in all groups together
	maxMarks = 200    // of one group's faults, and of its alerts
)

// timeline is what timeline.js is given. Instants are in seconds, ages in milliseconds.
type timeline struct {
	Starts []float64 `json:"starts"` // of each step
	Ends   []float64 `json:"ends"`
	Phases []mark    `json:"phases"`
	Heap   series    `json:"heap"`
	Views  []view    `json:"views"`
}

// view is one group's lines and marks.
type view struct {
	Label      string            `json:"label"`
	Notes      []string          `json:"notes,omitempty"` // what had to be folded
	Lines      map[string]series `json:"lines"`
	Controlled []mark            `json:"controlled,omitempty"`
	Faults     []mark            `json:"faults,omitempty"`
	Alerts     []mark            `json:"alerts,omitempty"`
}

// mark is something that lasted from one instant until another, or the same.
type mark struct {
	From  float64 `json:"from"`
	Until float64 `json:"until"`
	Label string  `json:"label"`
}

func newMark(from, until report.Millis, label string) mark {
	return mark{seconds(from), seconds(max(from, until)), layout.Text(label)}
}

// series has a value for each step, or absent.
type series []float64

var absent = math.NaN()

// MarshalJSON keeps three decimals, and writes a series with no value as null.
func (s series) MarshalJSON() ([]byte, error) {
	if !slices.ContainsFunc(s, func(v float64) bool { return !math.IsNaN(v) }) {
		return []byte("null"), nil
	}
	text := []byte{'['}
	for _, v := range s {
		if math.IsNaN(v) {
			text = append(text, "null"...)
		} else {
			text = strconv.AppendFloat(text, math.Round(v*1000)/1000, 'f', -1, 64)
		}
		text = append(text, ',')
	}
	text[len(text)-1] = ']'
	return text, nil
}

// step is the consecutive windows of one phase that share a point.
type step []report.Window

func (s step) start() report.Millis { return s[0].Start }
func (s step) end() report.Millis   { return s[len(s)-1].End }

func stepsOf(windows []report.Window, stride int) (steps []step) {
	for len(windows) > 0 {
		n := 1
		for n < min(stride, len(windows)) && windows[n].Phase == windows[0].Phase {
			n++
		}
		steps, windows = append(steps, windows[:n]), windows[n:]
	}
	return steps
}

func newTimeline(r *report.Report, groups []group) (t timeline) {
	room := min(maxSteps, allSteps/max(1, len(groups)))
	stride := (len(r.Windows) + room - 1) / room
	steps := stepsOf(r.Windows, stride)
	if len(steps) == 0 {
		return t
	}
	for _, s := range steps {
		t.Starts, t.Ends = append(t.Starts, seconds(s.start())), append(t.Ends, seconds(s.end()))
		t.Heap = append(t.Heap, peakHeap(s))
	}
	end, drain := steps[len(steps)-1].end(), report.Millis(0)
	for _, p := range r.Phases {
		t.Phases, drain = append(t.Phases, newMark(p.Start, p.End, p.Name)), p.End
	}
	if drain < end {
		t.Phases = append(t.Phases, newMark(drain, end, "(final drain)"))
	}

	for _, g := range groups {
		members := g.names()
		v := view{Label: g.label, Lines: measured(g, steps), Controlled: controlled(r, members, end)}
		addLimits(v.Lines, r, g.worst(), steps)
		if len(g.members) > 1 {
			v.Notes = append(v.Notes, fmt.Sprintf("Each line is the worst of %s, window by window.", counted(len(g.members), "subscribers")))
		}
		if stride > 1 {
			v.Notes = append(v.Notes, fmt.Sprintf("Each point covers up to %s: the mean of a rate, the peak of anything else.", counted(stride, "windows")))
		}
		v.Faults = v.earliest(faults(r, members), "faults")
		v.Alerts = v.earliest(alerts(r, members), "alerts")
		t.Views = append(t.Views, v)
	}
	return t
}

// controlled returns the stretches in which any of the members was in controlled mode.
func controlled(r *report.Report, members map[string]bool, end report.Millis) (stretches []mark) {
	inMode := map[string]bool{}
	byTime := func(a, b report.Transition) int { return cmp.Compare(a.At, b.At) }
	for _, change := range slices.SortedStableFunc(slices.Values(r.Transitions), byTime) {
		switch {
		case !members[change.Subscriber]:
		case change.Mode == report.Controlled:
			if len(inMode) == 0 {
				stretches = append(stretches, newMark(change.At, end, "controlled mode"))
			}
			inMode[change.Subscriber] = true
		case inMode[change.Subscriber]:
			if delete(inMode, change.Subscriber); len(inMode) == 0 {
				stretches[len(stretches)-1].Until = seconds(change.At)
			}
		}
	}
	return stretches
}

// faults returns the members' incidents, and those of the whole bus.
func faults(r *report.Report, members map[string]bool) (marks []mark) {
	for _, i := range r.Incidents {
		if i.Subscriber == "" || members[i.Subscriber] {
			marks = append(marks, newMark(i.At, i.Until, i.What))
		}
	}
	return marks
}

func alerts(r *report.Report, members map[string]bool) (marks []mark) {
	for _, a := range r.Alerts {
		if members[a.Subscriber] {
			marks = append(marks, newMark(a.At, a.At, a.Name))
		}
	}
	return marks
}

// earliest returns the first marks in order of time, and notes any that it leaves
// out. What befell several members alike is marked once.
func (v *view) earliest(marks []mark, kind string) []mark {
	slices.SortFunc(marks, func(a, b mark) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Until, b.Until), cmp.Compare(a.Label, b.Label))
	})
	if marks = slices.Compact(marks); len(marks) > maxMarks {
		v.Notes = append(v.Notes, fmt.Sprintf("The first %d of %s are marked.", maxMarks, counted(len(marks), kind)))
	}
	return marks[:min(len(marks), maxMarks)]
}
