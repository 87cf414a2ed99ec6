package scenario

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	maxTitleLines  = 20 // above the header
	maxTableFaults = 10 // a fault in a column tends to repeat on every row
)

// A table is a CSV file of a trace or of rates, read as far as its header.
type table struct {
	header    []string
	separator rune
	body      string
	above     int // lines above the body
}

// A tableKind is what tells one use of a table from another.
type tableKind struct {
	isTime  func(heading string) bool
	example string // of a header
	tooLong error
}

// open checks that a file has no more rows than there is room for, and reads its header.
func (k tableKind) open(data []byte, room int) (table, error) {
	if max(bytes.Count(data, []byte("\n")), bytes.Count(data, []byte("\r"))) > room+maxTitleLines {
		return table{}, k.tooLong
	}
	text, err := decodeText(data)
	if err != nil {
		return table{}, err
	}
	lines := 0
	for line := range strings.Lines(text) {
		if lines++; Size(len(line)) > maxTraceLine {
			return table{}, errorAt(lines, "the line is past the limit of %v; give each row a line of its own, and leave out the columns that you do not need", maxTraceLine)
		}
	}
	t, err := k.findHeader(text)
	if err == nil && lines-t.above > room {
		err = k.tooLong
	}
	return t, err
}

// findHeader takes the first line that names a time column for the header.
func (k tableKind) findHeader(text string) (table, error) {
	for t := (table{body: text}); t.body != "" && t.above < maxTitleLines; {
		var line string
		line, t.body, _ = strings.Cut(t.body, "\n")
		t.above++
		for _, t.separator = range ",;\t|" {
			if t.header, _ = newCSV(line, t.separator).Read(); slices.ContainsFunc(t.header, k.isTime) {
				return t, nil
			}
		}
	}
	return table{}, errorAt(1, "no header names a time column; start with a line such as %s", k.example)
}

func newCSV(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	r.TrimLeadingSpace = separator != '\t' // or it would swallow empty cells
	return r
}

// A row is valid only until the next is read.
type row struct {
	cells []string
	line  int
}

// cell is empty for a column that the row or the table lacks.
func (r row) cell(column int) string {
	if column < 0 || column >= len(r.cells) {
		return ""
	}
	return strings.TrimSpace(r.cells[column])
}

// each visits the rows that are not blank, and returns their first faults.
func (t table) each(visit func(row) error) (faults []error) {
	rows, seen := newCSV(t.body, t.separator), false
	for len(faults) < maxTableFaults {
		cells, err := rows.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			faults = append(faults, errorAt(t.above+bad.StartLine, "%v; put the cell in quotes, and double the quotes inside it", bad.Err))
			continue
		} else if err == io.EOF {
			break
		} else if isBlank(cells) {
			continue
		}
		seen = true
		line, _ := rows.FieldPos(0)
		if width := len(t.header); len(cells) > width && !isBlank(cells[width:]) {
			err = fmt.Errorf("the row has %d cells and the header %d; write decimals with a point, and quote a cell that holds %q", len(cells), width, t.separator)
		} else {
			err = visit(row{cells, t.above + line})
		}
		if err != nil {
			faults = append(faults, errorAt(t.above+line, "%v", err))
		}
	}
	if !seen && len(faults) == 0 {
		return []error{errorAt(t.above, "there are no rows below this header; add some")}
	}
	return faults
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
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
	unit, ok = timeUnits[match[1]]
	return unit, ok || match[1] == ""
}

func isTimeColumn(heading string) bool {
	_, ok := timeColumn(heading)
	return ok
}
