// Package recorded reads what was recorded in production, as monitoring tools export
// it: a trace of arrivals, rates over time, and the times that a handler took.
package recorded

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// The limits of docs/limits.md.
const (
	MaxRows    = 1_000_000 // of all traces together, or of one file of rates
	MaxSteps   = 100_000   // of all rates together
	maxSeries  = 10_000    // in one file
	maxBuckets = 1_000     // of one histogram
	maxLine    = 64 << 10
)

// A table is a CSV file that can be gone through more than once.
type table struct {
	input.Table
	reread func() input.Table
}

// openTable takes for the header the first line with a heading that isKnown, and says that such a
// column is missing if there is none. More rows than there is room for are tooLong.
func openTable(text string, isKnown func(heading string) bool, missing string, room int, tooLong error) (table, error) {
	lines := 0
	for line := range strings.Lines(text) {
		if lines++; len(line) > maxLine {
			return table{}, input.ErrorAt(lines, "the line is past the limit of %dKiB; give each row a line of its own, and leave out the columns that you do not need", maxLine>>10)
		}
	}
	read := func() input.Table {
		t, _ := input.OpenTable(strings.NewReader(text), func(cells []string) bool { return slices.ContainsFunc(cells, isKnown) }) // a string can always be read
		return t
	}
	t := table{read(), read}
	switch {
	case lines-t.Header.Line > room:
		return t, tooLong
	case t.Header.Line == 0:
		return t, input.ErrorAt(1, "no header names %s", missing)
	}
	return t, nil
}

// each visits the rows that are not blank, and returns their first errors.
func (t table) each(visit func(input.Row) error) []error {
	seen, width := false, len(t.Header.Cells)
	errs := t.reread().Each(func(r input.Row) error {
		if seen = true; !r.BlankFrom(width) {
			return fmt.Errorf("the row has %d cells and the header %d; write decimals with a point, and quote a cell that holds %q", len(r.Cells), width, t.Separator)
		}
		return visit(r)
	})
	if !seen && len(errs) == 0 {
		return []error{input.ErrorAt(t.Header.Line, "there are no rows below this header; add some")}
	}
	return errs
}

// column returns the cell of each row. It leaves errors to the reading that follows.
func (t table) column(i int) (cells []string) {
	t.each(func(r input.Row) error {
		cells = append(cells, r.Cell(i))
		return nil
	})
	return cells
}

// folded is a heading without the differences that mean nothing.
func folded(heading string) string {
	return strings.ToLower(strings.Join(strings.Fields(heading), " "))
}

var timeHeader = regexp.MustCompile(`^(?:time|timestamp|t|at|offset)(?:[ _(\[-]+(\pL+)[)\]]?)?$`)

// timeColumn reads a heading such as time, time_ms or Time (s).
func timeColumn(heading string) (unit string, ok bool) {
	match := timeHeader.FindStringSubmatch(folded(heading))
	if match == nil {
		return "", false
	}
	unit, ok = input.TimeUnits[match[1]]
	return unit, ok || match[1] == ""
}

func isTimeColumn(heading string) bool {
	_, ok := timeColumn(heading)
	return ok
}
