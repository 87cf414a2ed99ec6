package layout

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// Table aligns cells by their width on a terminal, which text/tabwriter takes
// to be one column a rune.
type Table struct {
	Title   string
	Header  []string // a heading that starts with ">" sets its column to the right
	MaxRows int      // the rest are counted; zero shows all
	rows    [][]string
}

// List is a table of one column, with a line for each item.
func List[T any](title string, items []T, maxRows int, describe func(T) string) *Table {
	return &Table{Title: title, MaxRows: maxRows, rows: list.Map(items, func(item T) []string { return []string{Text(describe(item))} })}
}

// Row adds a row.
func (t *Table) Row(cells ...string) { t.rows = append(t.rows, cells) }

// Shown returns the rows that fit in MaxRows.
func (t *Table) Shown() [][]string { return t.rows[:min(len(t.rows), cmp.Or(t.MaxRows, len(t.rows)))] }

// Hidden counts the others.
func (t *Table) Hidden() int64 { return int64(len(t.rows) - len(t.Shown())) }

// Headings returns the header without its marks.
func (t *Table) Headings() []string {
	return list.Map(t.Header, func(heading string) string { return strings.TrimPrefix(heading, ">") })
}

// Right reports whether a column is set to the right.
func (t *Table) Right(column int) bool {
	return column < len(t.Header) && strings.HasPrefix(t.Header[column], ">")
}

// Print writes a blank line, the title and the rows, or nothing without rows.
// It leaves errors to w, which is meant to be a bufio.Writer.
func (t *Table) Print(w io.Writer) {
	if len(t.rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s\n", t.Title)
	for _, line := range t.Lines("  ") {
		fmt.Fprintf(w, "  %s\n", line)
	}
	if t.Hidden() > 0 {
		fmt.Fprintf(w, "  and %s more\n", Count(t.Hidden()))
	}
}

// Lines pads the header and the rows into columns with gap between them.
func (t *Table) Lines(gap string) []string {
	rows := t.Shown()
	if t.Header != nil {
		rows = append([][]string{t.Headings()}, rows...)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
			if t.Right(i) {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		lines[n] = strings.TrimRight(strings.Join(cells, gap), " ")
	}
	return lines
}
