package scenario

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

var rateTable = tableKind{
	isTime:  func(heading string) bool { return isTimeColumn(heading) || isLooseTimeColumn(heading) },
	example: "time_s,rate",
	tooLong: fmt.Errorf("the file has more than %s rows; export a shorter time, or with a longer step", humanize.Comma(maxTraceRows)),
}

var looseTimeHeader = regexp.MustCompile(`^([_@]?(date|time|timestamp|date[ _/]?time|ts)([ _(]+utc\)?)?|seconds?|minutes?|hours?)$`)

// isLooseTimeColumn knows the headings that mean time when no other does.
func isLooseTimeColumn(heading string) bool { return looseTimeHeader.MatchString(folded(heading)) }

// A rateLayout says where in a table one series is.
type rateLayout struct {
	time, value int
	label       int // the column that says which series a row is of, or -1
	name        string
}

func readRateTable(data []byte, p Phase) (series, []error) {
	t, err := rateTable.open(data, maxTraceRows)
	if err != nil {
		return series{}, []error{err}
	}
	l, err := t.rateLayout(p.Column)
	if err != nil {
		return series{}, []error{errorAt(t.above, "%v", err)}
	}
	unit, ok := timeColumn(t.header[l.time])
	if !ok {
		unit = timeUnits[folded(t.header[l.time])]
	}

	s, times := series{name: l.name}, clock{unit: unit, decimalComma: t.separator == ';'}
	var cells []string
	faults := t.each(func(r row) error {
		if l.label >= 0 && r.cell(l.label) != l.name || len(cells) > maxSteps {
			return nil
		}
		at, err := times.read(r.cell(l.time), r.line)
		s.points, cells = append(s.points, point{at: at, line: r.line}), append(cells, r.cell(l.value))
		return err
	})
	if len(cells) > maxSteps {
		return s, []error{errTooManySteps}
	}
	if err := times.doubt(p.Duration); err != nil {
		faults = append(faults, err)
	}
	notation := notationOf(t, t.header[l.value], cells)
	for i := 0; i < len(cells) && len(faults) < maxTableFaults; i++ {
		if s.points[i].rate, err = notation.read(cells[i]); err != nil {
			faults = append(faults, errorAt(s.points[i].line, "%v", err))
		}
	}
	return s, faults
}

// rateLayout knows two shapes: a column for each series, and the older one of
// Grafana, with a row for each series at each time.
func (t table) rateLayout(column string) (rateLayout, error) {
	l := rateLayout{
		time:  slices.IndexFunc(t.header, isTimeColumn),
		label: slices.IndexFunc(t.header, func(h string) bool { return folded(h) == "series" || folded(h) == "metric" }),
	}
	if l.time < 0 {
		l.time = slices.IndexFunc(t.header, isLooseTimeColumn)
	}
	columns := t.numericColumns(l.time)
	if slices.Contains(columns, l.label) {
		l.label = -1
	}
	if len(columns) == 0 {
		// Then reading one of the others says what is wrong with its cells.
		for i, heading := range t.header {
			if i != l.time && i != l.label && !slices.Contains([]string{"", "class", "key"}, folded(heading)) {
				columns = append(columns, i)
			}
		}
	}
	if len(columns) == 0 {
		return l, errors.New("there is no column of rates; add one, or write trace: in place of rates: if each row is one event")
	}

	var names []string
	if l.label >= 0 && len(columns) == 1 {
		if names = t.distinct(l.label); len(names) > maxSeries {
			return l, errTooManySeries
		}
	}
	if len(names) == 0 || len(names) == 1 && folded(column) == folded(t.header[columns[0]]) {
		l.label, names = -1, nil
		for _, i := range columns {
			names = append(names, strings.TrimSpace(t.header[i]))
		}
	}
	i, err := choose(names, column)
	if l.name, l.value = names[i], columns[0]; l.label < 0 {
		l.value = columns[i]
	}
	return l, err
}

var errTooManySeries = fmt.Errorf("there are more than %s series; add them up in the query, as in sum(rate(...))", humanize.Comma(maxSeries))

// numericColumns lists those that have a quantity in at least half of the cells
// that are not gaps. It leaves faults to the reading that follows.
func (t table) numericColumns(except int) (columns []int) {
	numbers, others := make([]int, len(t.header)), make([]int, len(t.header))
	t.each(func(r row) error {
		for i := range min(len(r.cells), len(t.header)) {
			if cell := r.cell(i); isQuantity(cell) {
				numbers[i]++
			} else if !isGap(cell) {
				others[i]++
			}
		}
		return nil
	})
	for i, heading := range t.header {
		// Data frames are saved with their row numbers in a first column that has no heading.
		if i != except && numbers[i] > 0 && numbers[i] >= others[i] && (i > 0 || folded(heading) != "") {
			columns = append(columns, i)
		}
	}
	return columns
}

// distinct lists the values of a column, up to one more than maxSeries.
func (t table) distinct(column int) (values []string) {
	seen := map[string]bool{}
	t.each(func(r row) error {
		if value := r.cell(column); !seen[value] && len(values) <= maxSeries {
			seen[value], values = true, append(values, value)
		}
		return nil
	})
	return values
}

var gaps = []string{"", "null", "nan", "undefined", "none", "-", "–", "—", "n/a", "#n/a", "na", "no data"}

func isGap(cell string) bool {
	return slices.ContainsFunc(gaps, func(gap string) bool { return strings.EqualFold(gap, cell) })
}

// gap is the rate of a point that has none.
var gap = math.NaN()
