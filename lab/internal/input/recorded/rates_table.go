package recorded

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/internal/input"
	"github.com/pressurelab/pressurelab/lab/internal/list"
)

var errTooManyRates = fmt.Errorf("the file has more than %s rows; export a shorter time, or with a longer step", humanize.Comma(MaxRows))

var looseTimeHeader = regexp.MustCompile(`^([_@]?(date|time|timestamp|date[ _/]?time|ts)([ _(]+utc\)?)?|seconds?|minutes?|hours?)$`)

// isLooseTimeColumn knows the headings that mean time when no other does.
func isLooseTimeColumn(heading string) bool { return looseTimeHeader.MatchString(folded(heading)) }

// A rateLayout says where in a table the chosen series are.
type rateLayout struct {
	time   int
	label  int // the column that says which series a row is of, or -1
	names  []string
	values []int // columns, as names
}

func readRateTable(text string, q Query) ([]series, error) {
	isKnown := func(heading string) bool { return isTimeColumn(heading) || isLooseTimeColumn(heading) }
	t, err := openTable(text, isKnown, "a time column; start with a line such as time_s,rate", MaxRows, errTooManyRates)
	if err != nil {
		return nil, err
	}
	l, err := t.rateLayout(q.Column)
	if err != nil {
		return nil, input.ErrorAt(t.Header.Line, "%v", err)
	}
	unit, ok := timeColumn(t.Header.Cells[l.time])
	if !ok {
		unit = input.TimeUnits[folded(t.Header.Cells[l.time])]
	}

	chosen, cells := make([]series, len(l.names)), make([][]string, len(l.names))
	inRow := map[string][]int{} // by its label
	for i, name := range l.names {
		if chosen[i].name = name; l.label < 0 {
			name = ""
		}
		inRow[name] = append(inRow[name], i)
	}
	times, points := clock{unit: unit, decimalComma: t.Separator == ';'}, 0
	errs := t.each(func(r input.Row) error {
		here := inRow[r.Cell(l.label)]
		if points += len(here); len(here) == 0 || points > MaxRows {
			return nil
		}
		at, err := times.read(r.Cell(l.time), r.Line)
		for _, i := range here {
			chosen[i].points, cells[i] = append(chosen[i].points, point{at: at, line: r.Line}), append(cells[i], r.Cell(l.values[i]))
		}
		return err
	})
	if len(cells[0]) > MaxSteps {
		return nil, ErrTooManySteps
	} else if points > MaxRows {
		return nil, errTooManyToAdd
	}
	errs = append(errs, times.doubt(q.Duration))
	marks := t.decimalMark(slices.Concat(cells...))
	for i, s := range chosen {
		notation := notation{decimal: marks, per: periodIn(t.Header.Cells[l.values[i]]), counts: q.Counts}
		for n := 0; n < len(s.points) && len(errs) <= input.MaxTableErrors; n++ {
			if s.points[n].value, err = notation.read(cells[i][n]); err != nil {
				errs = append(errs, input.ErrorAt(s.points[n].line, "%v", err))
			}
		}
	}
	return chosen, errors.Join(errs...)
}

// rateLayout knows two shapes: a column for each series, and the older one of
// Grafana, with a row for each series at each time.
func (t table) rateLayout(column string) (rateLayout, error) {
	l := rateLayout{
		time:  slices.IndexFunc(t.Header.Cells, isTimeColumn),
		label: slices.IndexFunc(t.Header.Cells, func(h string) bool { return folded(h) == "series" || folded(h) == "metric" }),
	}
	if l.time < 0 {
		l.time = slices.IndexFunc(t.Header.Cells, isLooseTimeColumn)
	}
	columns := t.numericColumns(l.time)
	if slices.Contains(columns, l.label) {
		l.label = -1
	}
	if len(columns) == 0 {
		// Then reading one of the others says what is wrong with its cells.
		for i, heading := range t.Header.Cells {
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
	if len(names) == 0 || len(names) == 1 && folded(column) == folded(t.Header.Cells[columns[0]]) {
		l.label, names = -1, list.Map(columns, t.Header.Cell)
	}
	picked, err := chooseOrAll(names, column)
	for _, i := range picked {
		value := columns[0]
		if l.label < 0 {
			value = columns[i]
		}
		l.names, l.values = append(l.names, names[i]), append(l.values, value)
	}
	return l, err
}

var errTooManySeries = fmt.Errorf("there are more than %s series; add them up in the query, as in sum(rate(...))", humanize.Comma(maxSeries))

// numericColumns lists those that have a quantity in at least half of the cells
// that are not gaps. It leaves errors to the reading that follows.
func (t table) numericColumns(except int) (columns []int) {
	numbers, others := make([]int, len(t.Header.Cells)), make([]int, len(t.Header.Cells))
	t.each(func(r input.Row) error {
		for i := range min(len(r.Cells), len(t.Header.Cells)) {
			if cell := r.Cell(i); isQuantity(cell) {
				numbers[i]++
			} else if !isGap(cell) {
				others[i]++
			}
		}
		return nil
	})
	for i, heading := range t.Header.Cells {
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
	for _, value := range t.column(column) {
		if !seen[value] && len(values) <= maxSeries {
			seen[value], values = true, append(values, value)
		}
	}
	return values
}

var gaps = []string{"", "null", "nan", "undefined", "none", "-", "–", "—", "n/a", "#n/a", "na", "no data"}

func isGap(cell string) bool {
	return slices.ContainsFunc(gaps, func(gap string) bool { return strings.EqualFold(gap, cell) })
}

// gap is the rate of a point that has none.
var gap = math.NaN()
