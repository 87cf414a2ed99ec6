package layout

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Markdown escapes a line so that it is shown as it stands, in a heading, a
// paragraph or a table's cell.
func Markdown(s string) string {
	line := []rune(Text(s))
	inWord := func(i int) bool {
		return i >= 0 && i < len(line) && (unicode.IsLetter(line[i]) || unicode.IsDigit(line[i]))
	}
	var b strings.Builder
	for i, r := range line {
		// A bare address would become a link.
		address := r == ':' && i+1 < len(line) && line[i+1] == '/' || r == '.' && strings.EqualFold(string(line[max(0, i-3):i]), "www")
		switch {
		case r == '_' && inWord(i-1) && inWord(i+1): // means nothing there, and most names have one
			b.WriteRune(r)
		case address || strings.ContainsRune("\\`*_[]|~$#@", r):
			b.WriteString(`\` + string(r))
		default:
			b.WriteString(entities.Replace(string(r)))
		}
	}
	return b.String()
}

var entities = strings.NewReplacer("<", "&lt;", ">", "&gt;", "&", "&amp;")

// PrintMarkdown is [Table.Print] in Markdown, for a table with a header.
func (t *Table) PrintMarkdown(w io.Writer) {
	if len(t.rows) == 0 {
		return
	}
	if t.Title != "" {
		fmt.Fprintf(w, "\n### %s\n", Markdown(t.Title))
	}
	var rule []string
	for i := range t.Header {
		rule = append(rule, map[bool]string{false: "---", true: "---:"}[t.Right(i)])
	}
	fmt.Fprintln(w)
	for _, row := range append([][]string{t.Headings(), rule}, t.Shown()...) {
		for _, cell := range row {
			fmt.Fprintf(w, "| %s ", Markdown(cell))
		}
		fmt.Fprintln(w, "|")
	}
	if t.Hidden() > 0 {
		fmt.Fprintf(w, "\nand %s more\n", Count(t.Hidden()))
	}
}
