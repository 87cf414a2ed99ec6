package layout

import (
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"
)

// Table aligns cells by their width on a terminal, which text/tabwriter takes
// to be one column a rune.
type Table struct {
	Title   string
	Header  []string // a heading that starts with ">" sets its column to the right
	MaxRows int      // the rest are counted; zero shows all
	rows    [][]string
}

// Row adds a row.
func (t *Table) Row(cells ...string) { t.rows = append(t.rows, cells) }

// Rows returns the rows that are shown, and how many are not.
func (t *Table) Rows() (shown [][]string, hidden int) {
	if t.MaxRows > 0 && len(t.rows) > t.MaxRows {
		return t.rows[:t.MaxRows], len(t.rows) - t.MaxRows
	}
	return t.rows, 0
}

// Print writes a blank line, the title and the rows, or nothing without rows.
// It leaves errors to w, which is meant to be a bufio.Writer.
func (t *Table) Print(w io.Writer) {
	shown, hidden := t.Rows()
	if len(shown) == 0 {
		return
	}
	var header []string
	right := map[int]bool{}
	for i, heading := range t.Header {
		heading, right[i] = strings.CutPrefix(heading, ">")
		header = append(header, heading)
	}
	lines := shown
	if header != nil {
		lines = append([][]string{header}, shown...)
	}
	fmt.Fprintf(w, "\n%s\n", t.Title)
	for _, line := range Columns(lines, "  ", right) {
		fmt.Fprintf(w, "  %s\n", line)
	}
	if hidden > 0 {
		fmt.Fprintf(w, "  and %s more\n", Count(int64(hidden)))
	}
}

// Columns pads rows into columns with gap between them.
func Columns(rows [][]string, gap string, right map[int]bool) []string {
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
			if right[i] {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		lines[n] = strings.TrimRight(strings.Join(cells, gap), " ")
	}
	return lines
}
