package recorded

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

var ErrTooManySteps = fmt.Errorf("the rates have more than %s points in all; export a shorter time, or with a longer step", humanize.Comma(MaxSteps))

// A series is one line of a graph, as its file has it.
type series struct {
	name   string
	points []point
}

type point struct {
	at   time.Duration
	rate float64 // NaN in a gap
	line int     // zero in JSON
}

// Step is a rate that holds from a time until the next step.
type Step struct {
	At   time.Duration
	Rate float64
}

// A Query is what a phase says about its file of rates.
type Query struct {
	Column   string
	Duration time.Duration // if one was written
}

// Rates reads one series. Its last step is its end, unless it has a single point.
func Rates(text string, p Query) ([]Step, []error) {
	if err := input.Importable(text); err != nil {
		return nil, []error{err}
	}
	read := readRateTable
	if jsonStart.MatchString(text) {
		read = readRangeQuery
	}
	s, errs := read(text, p)
	if len(errs) > 0 {
		return nil, errs
	}
	steps, err := s.steps()
	if err != nil {
		return nil, []error{err}
	}
	return steps, nil
}

// steps holds each rate through any gap after it: a monitor that missed a point
// says nothing of the load, and least of all that there was none.
func (s series) steps() ([]Step, error) {
	slices.SortStableFunc(s.points, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	var steps []Step
	var times []time.Duration
	for i, p := range s.points {
		if i > 0 && p.at == s.points[i-1].at {
			return nil, input.ErrorAt(p.line, "two points of %s have the same time; give each series a column of its own, and use UTC if the clocks changed", input.Quote(s.name))
		}
		times = append(times, p.at-s.points[0].at)
		if !math.IsNaN(p.rate) {
			steps = append(steps, Step{times[i], p.rate})
		}
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("%s has no values; choose a series or a time that has some", input.Quote(s.name))
	}
	if isCounter(s.name, steps) {
		return nil, fmt.Errorf("%s is a counter, which adds up all events so far; export its rate, as in rate(NAME[1m])", input.Quote(s.name))
	}
	step, _ := usualStep(times)
	if step == 0 {
		return steps, nil // one point has no length, so its phase needs a duration
	}
	end := times[len(times)-1] + step
	if end > input.MaxDuration {
		return nil, input.ErrorAt(s.points[len(times)-1].line, "the series lasts %s, which is past the limit of %s; check its first and last times, or export less", roughly(end), input.FormatDuration(input.MaxDuration))
	}
	return append(steps, Step{At: end}), nil
}

var counterName = regexp.MustCompile(`^[\w:]+_(total|count)(\{|$)`)

// isCounter allows for the odd fall, when a process restarts.
func isCounter(name string, steps []Step) bool {
	var rises, falls int
	for i := 1; i < len(steps); i++ {
		if steps[i].Rate > steps[i-1].Rate {
			rises++
		} else if steps[i].Rate < steps[i-1].Rate {
			falls++
		}
	}
	return counterName.MatchString(name) && rises > 1+4*falls
}

// choose returns the index of the series that a phase's column names: by its whole
// name, or else by labels in it.
func choose(names []string, column string) (int, error) {
	if column == "" && len(names) == 1 {
		return 0, nil
	} else if column == "" {
		return 0, fmt.Errorf("there are %d series; say which with column: %s", len(names), listed(names))
	}
	for _, matches := range []func(name string) bool{
		func(name string) bool { return strings.TrimSpace(name) == column },
		func(name string) bool { return folded(name) == folded(column) },
		func(name string) bool { return hasLabels(name, column) },
	} {
		switch found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matches(name) }); len(found) {
		case 0:
		case 1:
			return slices.Index(names, found[0]), nil
		default:
			return 0, fmt.Errorf("column %s could mean %s; name just one, or add them up in the query", input.Quote(column), listed(found))
		}
	}
	return 0, fmt.Errorf("there is no series %s; %s", input.Quote(column), input.Suggest(column, names))
}

func listed(names []string) string {
	const most = 8
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, input.Bare(strings.TrimSpace(name)))
	}
	if len(names) > most {
		shown = append(shown, "...")
	}
	return strings.Join(shown, " or ")
}

// label matches the parts of a name such as sent{job="api", code=200}.
var label = regexp.MustCompile(`(?:([\w.]+)\s*=\s*)?(?:"((?:[^"\\]|\\.)*)"|([^\s,{}"]+))`)

// hasLabels reports whether a name has each of the wanted labels, which may be
// given by their values alone.
func hasLabels(name, wanted string) bool {
	if !strings.Contains(name, "=") {
		return false
	}
	has, wants := label.FindAllStringSubmatch(name, -1), label.FindAllStringSubmatch(wanted, 32)
	return len(wants) > 0 && !slices.ContainsFunc(wants, func(want []string) bool {
		return !slices.ContainsFunc(has, func(got []string) bool {
			return (want[1] == "" || want[1] == got[1]) && want[2]+want[3] == got[2]+got[3]
		})
	})
}
