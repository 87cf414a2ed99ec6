// Package layout turns names, figures and rows into the text of a report.
package layout

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
)

// Name quotes a user's name if it could be mistaken for the line around it.
func Name(s string) string {
	escaped := Text(quoteMarks.Replace(s))
	if s == "" || escaped != s || strings.Contains(s, "=") || strings.ContainsFunc(s, unicode.IsSpace) {
		return `"` + escaped + `"`
	}
	return s
}

var quoteMarks = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

// Text escapes whatever in s would break the line or steer a terminal. It keeps
// the joiners that Persian, the scripts of India and emoji are spelt with.
func Text(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Count writes a whole number with its thousands set apart.
func Count(n int64) string { return humanize.Comma(n) }

// Number keeps about three significant digits, and every digit before the point.
func Number(v float64) string {
	scale := 1000.0
	for size := 1.0; size <= 100 && math.Abs(v) >= size; size *= 10 {
		scale /= 10
	}
	return humanize.Commaf(math.Round(v*scale)/scale + 0) // adding zero turns -0 into 0
}

// Quantity writes a figure with its unit, which is given in the plural.
func Quantity(v float64, unit string) string {
	switch {
	case unit == "bytes" && v >= 1<<30:
		return Number(v/(1<<30)) + " GiB"
	case unit == "bytes" && v >= 1<<20:
		return Number(v/(1<<20)) + " MiB"
	case unit == "":
		return Number(v)
	case v == 1 && unit != "ms" && !strings.Contains(unit, "/"):
		unit = strings.TrimSuffix(unit, "s")
	}
	return Number(v) + " " + Text(unit)
}

// Observed is the Quantity that a check found, unless what it timed never came about.
func Observed(v float64, unit string, never bool) string {
	if never {
		return "never"
	}
	return Quantity(v, unit)
}

// Some joins the first few items, and counts the rest.
func Some(items []string, few int, separator string) string {
	if len(items) <= few {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %s more", strings.Join(items[:few], separator), separator, Count(int64(len(items)-few)))
}
