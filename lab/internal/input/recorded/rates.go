package recorded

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
	"github.com/dustin/go-humanize/english"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

var ErrTooManySteps = fmt.Errorf("the rates have more than %s points in all; export a shorter time, or with a longer step", humanize.Comma(MaxSteps))

// A Query is what a phase says about its file of rates.
type Query struct {
	Column            string
	Duration          time.Duration // if one was written
	Counts, PerSecond bool          // what the values are, if it says
}

// Step is a rate that holds from a time until the next step.
type Step struct {
	At   time.Duration `yaml:"at"` // since the phase's start
	Rate float64       `yaml:"rate" as:"rate"`
}

// A series is one line of a graph, as its file has it.
type series struct {
	name   string
	points []point
	period time.Duration // of each point, if the file shows it
}

type point struct {
	at    time.Duration
	value float64 // NaN in a gap
	line  int     // zero in JSON
}

// Rates reads the series that a query names, or the sum of them all, and says how it read
// them. The last step is the end, unless there is a single rate.
func Rates(text string, q Query) (steps []Step, reading string, err error) {
	var chosen []series
	switch err = input.Importable(text); {
	case err != nil:
	case !isJSON(text):
		chosen, err = readRateTable(text, q)
	case strings.Contains(text, `"MetricDataResults"`):
		chosen, err = readMetricData(text, q)
		q.Counts = !q.PerSecond
	default:
		chosen, err = readRangeQuery(text, q.Column)
	}
	if err != nil {
		return nil, "", err
	}
	return loadOf(chosen, q)
}

func loadOf(chosen []series, q Query) (_ []Step, reading string, _ error) {
	start, period := time.Duration(math.MaxInt64), time.Duration(0)
	for i := range chosen {
		s := &chosen[i]
		if err := s.order(); err != nil {
			return nil, "", err
		} else if len(s.points) > 0 {
			start, period = min(start, s.points[0].at), max(period, s.period)
		}
	}
	meaning := "rates per second"
	if q.Counts {
		if period = cmp.Or(period, q.Duration); period == 0 {
			return nil, "", errors.New("one count does not show what time it covers; give the phase that duration")
		}
		meaning = "counts of the events in each " + input.FormatDuration(period)
	}
	parts, points := [][]Step(nil), 0
	for _, s := range chosen {
		valued := list.Filter(s.points, func(p point) bool { return !math.IsNaN(p.value) })
		if len(valued) == 0 {
			continue
		} else if isCounter(s.name, valued, q.Counts) {
			return nil, "", fmt.Errorf("%s is a counter, which adds up all events so far; export its rate, as in rate(NAME[1m])", input.Quote(s.name))
		}
		last, step := s.points[len(s.points)-1], cmp.Or(s.period, period)
		if len(chosen) > 1 {
			last = valued[len(valued)-1] // or a pod that has been replaced would go on adding its last rate
		}
		end := last.at + step - start
		if end > input.MaxDuration {
			return nil, "", input.ErrorAt(last.line, "the series lasts %s, which is past the limit of %s; check its first and last times, or export less", roughly(end), input.FormatDuration(input.MaxDuration))
		}
		steps := stepsOf(valued, start, step, q.Counts)
		if q.Counts && steps[len(steps)-1].At == end {
			steps = steps[:len(steps)-1]
		}
		if step > 0 { // one rate has no length, so its phase needs a duration
			steps = append(steps, Step{At: end})
		}
		parts, points = append(parts, steps), points+len(valued)
	}
	if len(parts) == 0 {
		return nil, "", fmt.Errorf("%s has no values; choose a series or a time that has some", input.Quote(chosen[0].name))
	}
	reading = humanize.Comma(int64(points)) + " " + english.PluralWord(points, "point", "")
	if len(parts) > 1 {
		reading += fmt.Sprintf(" in %d series, added up", len(parts))
	}
	total, err := sum(parts)
	return total, reading + ", as " + meaning, err
}

// order sorts the points by time, and finds their period.
func (s *series) order() error {
	slices.SortStableFunc(s.points, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	times := make([]time.Duration, len(s.points))
	for i, p := range s.points {
		if times[i] = p.at; i > 0 && p.at == times[i-1] {
			return input.ErrorAt(p.line, "two points of %s have the same time; give each series a column of its own, and use UTC if the clocks changed", input.Quote(s.name))
		}
	}
	if s.period == 0 {
		s.period, _ = usualStep(times)
	}
	return nil
}

// stepsOf holds a rate through any gap after it: a monitor that missed a point says
// nothing of the load, and least of all that there was none. Counts are the other way
// round, since a period without events is left out, and they must keep their total.
func stepsOf(points []point, start, period time.Duration, counts bool) (steps []Step) {
	for i, p := range points {
		switch at := p.at - start; {
		case !counts:
			steps = append(steps, Step{at, p.value})
		case i+1 < len(points) && points[i+1].at-p.at < period*3/2:
			steps = append(steps, Step{at, p.value / (points[i+1].at - p.at).Seconds()})
		default:
			steps = append(steps, Step{at, p.value / period.Seconds()}, Step{At: at + period})
		}
	}
	return steps
}

// sum adds up series of steps, which need not have the same times.
func sum(parts [][]Step) ([]Step, error) {
	times := list.Map(slices.Concat(parts...), func(step Step) time.Duration { return step.At })
	slices.Sort(times)
	if times = slices.Compact(times); len(times) > MaxSteps+1 {
		return nil, ErrTooManySteps
	}
	total := list.Map(times, func(at time.Duration) Step { return Step{At: at} })
	for _, part := range parts {
		i, _ := slices.BinarySearch(times, part[0].At)
		for ; i < len(total) && (len(part) > 1 || part[0].Rate > 0); i++ {
			if len(part) > 1 && part[1].At == total[i].At {
				part = part[1:]
			}
			total[i].Rate += part[0].Rate
		}
	}
	return total, nil
}

var (
	counterName = regexp.MustCompile(`\w_(total|count)\s*($|[{)"])`)
	derived     = regexp.MustCompile(`(?i)\b(i?rate|increase|i?delta|deriv|derivative|per_second)\s*\(`)
)

// isCounter allows for the odd fall, when a process restarts.
func isCounter(name string, points []point, counts bool) bool {
	suffix := counterName.FindStringSubmatch(name)
	if suffix == nil || derived.MatchString(name) || counts && suffix[1] == "count" {
		return false
	}
	var rises, falls int
	for i := 1; i < len(points); i++ {
		if points[i].value > points[i-1].value {
			rises++
		} else if points[i].value < points[i-1].value {
			falls++
		}
	}
	return rises > 1+4*falls
}
