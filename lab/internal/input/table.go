package input

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const (
	maxTitleLines  = 20 // above a table's header
	MaxTableErrors = 10 // an error in a column tends to repeat on every row
)

// A Table is a CSV file, read as far as its header.
type Table struct {
	Header    Row
	Separator rune
	body      io.Reader
}

// OpenTable takes for the header the first line that isHeader knows, whichever
// separator it takes to see that. If there is none, the header's Line is zero.
func OpenTable(text io.Reader, isHeader func(cells []string) bool) (Table, error) {
	in := bufio.NewReader(text)
	if head, _ := in.Peek(in.Size()); bytes.ContainsRune(head, '\r') && !bytes.ContainsRune(head, '\n') { // or the whole file would be one row
		in = bufio.NewReader(transform.NewReader(in, runes.Map(func(c rune) rune {
			if c == '\r' {
				return '\n'
			}
			return c
		})))
	}
	for n := 1; n <= maxTitleLines; n++ {
		line, err := in.ReadString('\n')
		if err != nil && err != io.EOF {
			return Table{}, err
		}
		for _, separator := range ",;\t|" {
			if cells, _ := newCSV(strings.NewReader(line), separator).Read(); isHeader(cells) {
				return Table{Row{cells, n}, separator, in}, nil
			}
		}
	}
	return Table{}, nil
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	r.TrimLeadingSpace = separator != '\t' // or it would swallow empty cells
	return r
}

// A Row is valid only until the next is read.
type Row struct {
	Cells []string
	Line  int
}

// Cell is empty for a column that the row or the table lacks.
func (r Row) Cell(column int) string {
	if column < 0 || column >= len(r.Cells) {
		return ""
	}
	return strings.TrimSpace(r.Cells[column])
}

// BlankFrom reports whether a row has nothing in a column or after it.
func (r Row) BlankFrom(column int) bool {
	return !slices.ContainsFunc(r.Cells[min(column, len(r.Cells)):], func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// Each uses up the table: it visits the rows below the header that are not blank,
// and returns their first errors.
func (t Table) Each(visit func(Row) error) (errs []error) {
	for rows := newCSV(t.body, t.Separator); len(errs) < MaxTableErrors; {
		cells, err := rows.Read()
		switch bad, isBad := errors.AsType[*csv.ParseError](err); {
		case isBad:
			errs = append(errs, ErrorAt(t.Header.Line+bad.StartLine, "%v; put the cell in quotes, and double the quotes inside it", bad.Err))
		case err == io.EOF:
			return errs
		case err != nil:
			return append(errs, err)
		case !(Row{Cells: cells}).BlankFrom(0):
			line, _ := rows.FieldPos(0)
			if err := visit(Row{cells, t.Header.Line + line}); err != nil {
				errs = append(errs, ErrorAt(t.Header.Line+line, "%v", err))
			}
		}
	}
	return errs
}
