package scenario

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// A clock reads the time column of a trace, whose rows must all keep to one form.
type clock struct {
	unit         string // of bare numbers
	decimalComma bool   // as in the spreadsheets that save with semicolons

	started bool
	dated   bool // the times count from 1970, not from the phase's start

	// Where commas may mark decimals, 1.500 may be fifteen hundred, unless some
	// other row has a point that can only be a decimal one.
	unclear      error
	decimalPoint bool
}

func (c *clock) read(text string, line int) (time.Duration, error) {
	if c.decimalComma {
		if !groupedByDot.MatchString(text) {
			c.decimalPoint = c.decimalPoint || strings.Contains(text, ".")
		} else if c.unclear == nil {
			c.unclear = errorAt(line, "the point in %s could mark thousands or decimals; leave it out, or write decimals with a comma", quote(text))
		}
		text = strings.Replace(text, ",", ".", 1)
	}
	at, dated, err := parseTime(text, c.unit)
	switch {
	case err != nil:
		return 0, err
	case c.started && dated != c.dated:
		return 0, fmt.Errorf("%s mixes dates with times since the start; use one form in every row", quote(text))
	}
	c.started, c.dated = true, dated
	return at, nil
}

// doubt is the fault, if any, that shows only once every row has been read.
func (c *clock) doubt() error {
	if c.decimalPoint {
		return nil
	}
	return c.unclear
}

// Only dates that start with the year are read: 01/02/2026 is two different days.
var dateLayouts = func() (layouts []string) {
	for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z0700", " UTC"} {
		for _, date := range []string{"2006-01-02T", "2006-01-02 ", "2006/01/02 "} {
			layouts = append(layouts, date+time.TimeOnly+zone)
		}
	}
	return layouts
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
		return 0, false, fmt.Errorf("%s is not a time; write one such as 1.5s or 2026-03-01T12:00:01.5Z", quote(text))
	}
	if x, bare := number(text); bare && unit != "" {
		if strings.ContainsAny(text, "eE") {
			text = formatNumber(x)
		}
		text += unit
	} else if bare && x != 0 {
		return 0, false, fmt.Errorf("%s has no unit; name the column time_s or time_ms, or write times such as 1.5s", quote(text))
	}
	if at, err = parseDuration(text); err != nil || at >= unixTimes {
		return at, true, err
	}
	return at, false, inRange(at, maxDuration, formatDuration)
}
