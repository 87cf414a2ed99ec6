package recorded

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// A clock reads the time column of a table, whose rows must all keep to one form.
type clock struct {
	unit         string // of bare numbers
	decimalComma bool   // as in the spreadsheets that save with semicolons

	started     bool
	dated       bool // the times count from 1970, not from the phase's start
	first, last time.Duration
	earliest    string // as it was written
	line        int    // of that

	// Where commas may mark decimals, 1.500 may be fifteen hundred, unless some
	// other row has a point that can only be a decimal one.
	unclear      error
	decimalPoint bool
}

func (c *clock) read(text string, line int) (time.Duration, error) {
	if c.decimalComma {
		if !input.GroupedByDot.MatchString(text) {
			c.decimalPoint = c.decimalPoint || strings.Contains(text, ".")
		} else if c.unclear == nil {
			c.unclear = input.ErrorAt(line, "the point in %s could mark thousands or decimals; leave it out, or write decimals with a comma", input.Quote(text))
		}
		text = strings.Replace(text, ",", ".", 1)
	}
	at, dated, err := parseTime(text, c.unit)
	switch {
	case err != nil:
		return 0, err
	case c.started && dated != c.dated:
		return 0, fmt.Errorf("%s mixes dates with times since the start; use one form in every row", input.Quote(text))
	}
	if !c.started || at < c.first {
		c.first, c.earliest, c.line = at, text, line
	}
	c.started, c.dated, c.last = true, dated, max(c.last, at)
	return at, nil
}

// longestUnasked is the longest that bare numbers may make a phase without a duration.
const longestUnasked = 7 * 24 * time.Hour

// doubt is the error, if any, that shows only once every row has been read. A
// phase whose written duration reaches its last time has answered for their unit.
func (c *clock) doubt(duration time.Duration) error {
	if c.unclear != nil && !c.decimalPoint {
		return c.unclear
	}
	x, bare := input.Number(c.earliest)
	if !bare || c.unit == "" || c.dated || duration > c.last {
		return nil
	}
	if unit := unixUnit(x); unit != "" && c.first > time.Minute && c.first/100 > c.last-c.first {
		return input.ErrorAt(c.line, "read in %s, %s is %s after the start, and nothing comes before it; if it is a Unix time in %s, name the column time_%[4]s, and if not, give the phase a duration",
			c.unit, c.earliest, roughly(c.first), unit)
	}
	if duration == 0 && c.last > longestUnasked {
		return input.ErrorAt(c.line, "read in %s, the times run for %s; if that is the wrong unit, rename the column, as in time_ms, and if not, give the phase a duration", c.unit, roughly(c.last))
	}
	return nil
}

func roughly(d time.Duration) string {
	if days := d / (24 * time.Hour); days > 1 {
		return fmt.Sprint(int64(days), " days")
	}
	return input.FormatDuration(d.Round(time.Second))
}

// unixUnit is the unit in which a number is a date from 2001 to 2096, if any is.
func unixUnit(x float64) string {
	for _, unit := range []string{"s", "ms", "us", "ns"} {
		if x >= 1e9 && x < 4e9 {
			return unit
		}
		x /= 1000
	}
	return ""
}

// usualStep is the median distance between sorted times. They are even if at least
// three keep to it, apart from a few gaps.
func usualStep(times []time.Duration) (step time.Duration, even bool) {
	var steps []time.Duration
	for i := 1; i < len(times); i++ {
		steps = append(steps, times[i]-times[i-1])
	}
	if len(steps) == 0 {
		return 0, false
	}
	slices.Sort(steps)
	step = steps[(len(steps)-1)/2]
	jitter := step / 100
	return step, len(steps) > 1 && steps[0] >= step-jitter && steps[len(steps)-1-len(steps)/10] <= step+jitter
}

// Only dates that start with the year are read: 01/02/2026 is two different days.
var dateLayouts = func() (layouts []string) {
	for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z0700", " UTC"} {
		for _, date := range []string{"2006-01-02T", "2006-01-02 ", "2006/01/02 "} {
			layouts = append(layouts, date+time.TimeOnly+zone)
		}
	}
	return append(layouts, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04Z07:00", "2006/01/02 15:04")
}()

// unixTimes start in 2001: an offset this long can only be a date.
const unixTimes = 1e9 * time.Second

func parseTime(text, unit string) (at time.Duration, dated bool, err error) {
	if text == "" {
		return 0, false, errors.New("the row has no time; give it one, or remove the row")
	}
	if strings.Contains(text, ":") {
		for _, layout := range dateLayouts {
			if date, err := time.Parse(layout, text); err == nil && date.Year() >= 1970 && date.Year() < 2200 {
				return time.Duration(date.UnixNano()), true, nil
			}
		}
		return 0, false, fmt.Errorf("%s is not a time; write one such as 1.5s or 2026-03-01T12:00:01.5Z", input.Quote(text))
	}
	x, bare := input.Number(text)
	if unit == "" {
		unit = unixUnit(x)
	}
	duration := text
	if bare && unit != "" {
		if strings.ContainsAny(text, "eE") {
			duration = input.FormatNumber(x)
		}
		duration += unit
	} else if bare && x != 0 {
		return 0, false, fmt.Errorf("%s has no unit; name the column time_s or time_ms, or write times such as 1.5s", input.Quote(text))
	}
	at, err = input.ParseDuration(duration)
	if meant := unixUnit(x); bare && meant != "" && meant != unit && (err != nil || at > input.MaxDuration) {
		return 0, false, fmt.Errorf("%s is too far off; if it is a Unix time in %s, name the column time_%[2]s", input.Quote(text), meant)
	}
	if err != nil || at >= unixTimes {
		return at, true, err
	}
	return at, false, input.InRange(at, input.MaxDuration, input.FormatDuration)
}
