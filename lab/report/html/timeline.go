package html

import (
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
)

// timeline is what the page's script is given. Instants are in seconds, ages in milliseconds.
type timeline struct {
	Starts   []float64 `json:"starts"` // of each step
	Ends     []float64 `json:"ends"`
	Lines    lines     `json:"lines"` // those that every view shares
	Lanes    []lane    `json:"lanes"` // likewise; the phases come first
	Views    []view    `json:"views"`
	Compared bool      `json:"compared,omitempty"` // it holds two runs
}

// view is one group's lines and marks.
type view struct {
	Label string   `json:"label"`
	Notes []string `json:"notes,omitempty"` // what had to be folded
	Lines lines    `json:"lines"`
	Lanes []lane   `json:"lanes,omitempty"`
}

// lines are keyed by their names in script/charts.js.
type lines map[string]series

func (l lines) add(key string, value float64) { l[key] = append(l[key], value) }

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

// step is the consecutive windows that share a point.
type step []report.Window

func (s step) start() report.Millis { return s[0].Start }
func (s step) end() report.Millis   { return s[len(s)-1].End }

// stepsOf takes up to stride windows of one phase at a time.
func stepsOf(windows []report.Window, stride int) (steps []step) {
	for len(windows) > 0 {
		n := 1
		for n < len(windows) && (n < stride && windows[n].Phase == windows[0].Phase || remnant(windows[n-1], windows[n])) {
			n++
		}
		steps, windows = append(steps, windows[:n]), windows[n:]
	}
	return steps
}

// remnant reports whether w is what was left over at the end of a phase or of the
// run, and too short to have a rate: one event in 0.1 ms is not 10,000 a second.
func remnant(previous, w report.Window) bool {
	return (w.Phase == previous.Phase || w.Phase == "") && w.End-w.Start < (previous.End-previous.Start)/4
}

func newTimeline(r *report.Report, groups []group) timeline {
	room := min(maxSteps, allSteps/max(1, len(groups)))
	stride := (len(r.Windows) + room - 1) / room
	steps := stepsOf(r.Windows, stride)

	t, end := timeline{Lines: lines{}}, report.Millis(0)
	for _, s := range steps {
		t.Starts, t.Ends, end = append(t.Starts, seconds(s.start())), append(t.Ends, seconds(s.end())), s.end()
		t.Lines.add("heap", peakHeap(s))
	}
	t.Lanes = []lane{phases(r, end)}

	for _, g := range groups {
		v := view{Label: g.label, Lines: lines{}}
		if len(g.members) > 1 {
			v.Notes = append(v.Notes, fmt.Sprintf("Each line is the worst of %s, window by window. The limits are those of %s.",
				counted(len(g.members), "subscribers"), layout.Text(g.worst().Name)))
		}
		if stride > 1 {
			v.Notes = append(v.Notes, fmt.Sprintf("Each point covers up to %s: the mean of a rate, the fewest members ready, the peak of anything else.", counted(stride, "windows")))
		}
		if len(g.members) > 0 {
			v.Lines.addFigures(r, g, steps)
			v.Lines.addLimits(r, g.worst(), steps)
			v.addLanes(r, g.names(), end)
			v.noteHiddenPeak(r.Total.Subscribers[g.longestQueued(r.Total).Name].QueueMax)
		}
		t.Views = append(t.Views, v)
	}
	return t
}

// noteHiddenPeak speaks for the line that an old report cannot have.
func (v *view) noteHiddenPeak(longest int64) {
	if v.Lines["queuePeak"] == nil && float64(longest) > 1+1.1*peak(nil, v.Lines["queue"]) {
		v.Notes = append(v.Notes, fmt.Sprintf("This report has the queue only at the end of each window. In between it reached %s.", layout.Count(longest)))
	}
}
