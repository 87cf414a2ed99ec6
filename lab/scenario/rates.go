package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// readRates fills in the series of each phase that names rates and has none.
func (c *checker) readRates(s Scenario, open opener) {
	room := maxSteps
	for i := range s.Phases {
		p, at := &s.Phases[i], item("phases", i)
		if p.Rates != "" && len(p.Series) == 0 {
			ok := c.readFile(at.at("rates"), open, pathIn(p.RatesDir, p.Rates), ratesFile, func(data []byte) (faults []error) {
				p.Series, faults = parseRates(data, *p)
				return faults
			})
			if !ok {
				return
			}
		}
		// The step that ends a series is not one of its points.
		if room -= max(0, len(p.Series)-1); room < 0 {
			c.addf(at.at("series"), "%v", errTooManySteps)
			return
		}
	}
}

var errTooManySteps = fmt.Errorf("the rates have more than %s points in all; export a shorter time, or with a longer step", humanize.Comma(maxSteps))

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

func parseRates(data []byte, p Phase) ([]Step, []error) {
	if err := importable(data); err != nil {
		return nil, []error{err}
	}
	read := readRateTable
	if jsonStart.MatchString(head(data)) {
		read = readRangeQuery
	}
	s, faults := read(data, p)
	if len(faults) > 0 {
		return nil, faults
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
			return nil, errorAt(p.line, "two points of %s have the same time; give each series a column of its own, and use UTC if the clocks changed", quote(s.name))
		}
		times = append(times, p.at-s.points[0].at)
		if !math.IsNaN(p.rate) {
			steps = append(steps, Step{times[i], p.rate})
		}
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("%s has no values; choose a series or a time that has some", quote(s.name))
	}
	if isCounter(s.name, steps) {
		return nil, fmt.Errorf("%s is a counter, which adds up all events so far; export its rate, as in rate(NAME[1m])", quote(s.name))
	}
	step, _ := usualStep(times)
	if step == 0 {
		return steps, nil // one point has no length, so its phase needs a duration
	}
	end := times[len(times)-1] + step
	if end > maxDuration {
		return nil, errorAt(s.points[len(times)-1].line, "the series lasts %s, which is past the limit of %s; check its first and last times, or export less", roughly(end), formatDuration(maxDuration))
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
			return 0, fmt.Errorf("column %s could mean %s; name just one, or add them up in the query", quote(column), listed(found))
		}
	}
	return 0, fmt.Errorf("there is no series %s; %s", quote(column), suggest(column, names))
}

func listed(names []string) string {
	const most = 8
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, bare(strings.TrimSpace(name)))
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
	has, wants := label.FindAllStringSubmatch(name, -1), label.FindAllStringSubmatch(wanted, maxNesting)
	return len(wants) > 0 && !slices.ContainsFunc(wants, func(want []string) bool {
		return !slices.ContainsFunc(has, func(got []string) bool {
			return (want[1] == "" || want[1] == got[1]) && want[2]+want[3] == got[2]+got[3]
		})
	})
}

// series checks a phase's rates over time.
func (c *checker) series(at place, p Phase) {
	if c.trusts("rates") {
		c.refuse(p.Column != "" && p.Rates == "", at.at("column"), "picks a series from a file; add rates, or remove it")
	}
	if p.Rates == "" && len(p.Series) == 0 {
		c.refuse(p.Scale != 0 && c.trusts("rates", "series"), at.at("scale"), "multiplies a series of rates; add rates, or remove it")
		return
	}
	const rated = "cannot go with a series of rates; remove one of them, or use scale to raise the series"
	c.refuse(p.Rate != 0, at.at("rate"), rated)
	c.refuse(p.RampTo != nil, at.at("ramp_to"), rated)
	c.refuse(p.Oscillate != nil, at.at("oscillate"), rated)

	whole := at.at("series")
	if p.Rates != "" {
		whole = at.at("rates")
	}
	for i, step := range p.Series {
		err := cmp.Or(inRange(step.At, maxDuration, formatDuration), inRange(step.Rate*p.Scale, maxRate, shortNumber))
		if i > 0 && step.At <= p.Series[i-1].At {
			err = errors.New("is not after the step before it; put them in order of time")
		}
		if err != nil && c.trusts("scale", "at") {
			c.addf(whole, "at %s: %v", formatDuration(step.At), err)
			return
		}
	}
}
