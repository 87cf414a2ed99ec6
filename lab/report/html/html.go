// Package html draws a report as one page that opens offline.
//
// The verdict, the checks and the tables are written here, and need no script. The
// time series travel in the page as JSON, and the embedded uPlot library draws them.
//
// The page's size does not follow the run's. Past a limit, subscribers share a
// row and a set of lines, and consecutive windows share a point. Either way the
// counts are added up and the worst figure is kept, so trouble stays in sight.
package html

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// Write writes a judged report as a self-contained page. If the page cannot be
// made, it writes nothing.
func Write(w io.Writer, r *report.Report) error {
	var b bytes.Buffer
	if err := pageTemplate.Execute(&b, newPage(r)); err != nil {
		return fmt.Errorf("draw the report: %w", err)
	}
	_, err := b.WriteTo(w)
	return err
}

//go:embed page.html page.css timeline.js uplot
var assets embed.FS

func asset[T ~string](name string) (T, error) {
	content, err := assets.ReadFile(name)
	return T(content), err
}

var pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{
	"style":    asset[template.CSS],
	"script":   asset[template.JS],
	"file":     asset[string],
	"text":     layout.Text,
	"count":    layout.Count,
	"quantity": layout.Quantity,
	"ms":       func(m report.Millis) string { return layout.Quantity(float64(m), "ms") },
	"upper":    func(v report.Verdict) string { return strings.ToUpper(string(v)) },
}).ParseFS(assets, "page.html"))
