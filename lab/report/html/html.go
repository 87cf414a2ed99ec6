// Package html draws a report, or two side by side, as one page that opens offline.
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
	"github.com/pressurelab/pressurelab/lab/report/compare"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/report/trials"
)

// Write writes a judged report as a self-contained page. If the page cannot be
// made, it writes nothing.
func Write(w io.Writer, r *report.Report) error { return render(w, "report.html", newPage(r)) }

// WriteComparison writes a page that draws two judged reports on the same charts,
// under what [compare.Reports] makes of them. Nil tolerances are the defaults.
func WriteComparison(w io.Writer, before, after *report.Report, tolerances compare.Tolerances) error {
	return render(w, "comparison.html", newComparisonPage(before, after, tolerances))
}

// WriteTrials writes the result of pressure check as a page: its table, and for each trial
// the evidence and a timeline of the processes.
func WriteTrials(w io.Writer, r *trials.Result) error { return render(w, "trials.html", r) }

func render[P page | comparisonPage | *trials.Result](w io.Writer, name string, p P) error {
	var b bytes.Buffer
	if err := templates.ExecuteTemplate(&b, name, p); err != nil {
		return fmt.Errorf("draw the report: %w", err)
	}
	_, err := b.WriteTo(w)
	return err
}

//go:embed template *.css script uplot
var assets embed.FS

func asset[T ~string](name string) (T, error) {
	content, err := assets.ReadFile(name)
	return T(content), err
}

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"style":    asset[template.CSS],
	"script":   asset[template.JS],
	"file":     asset[string],
	"text":     layout.Text,
	"count":    layout.Count,
	"quantity": layout.Quantity,
	"some":     func(names []string) string { return layout.Some(names, 2, ", ") },
	"duration": duration,
	"instant":  instant,
	"card":     newCard,
	"lives":    livesOf,
	"ms":       func(m report.Millis) string { return layout.Quantity(float64(m), "ms") },
	"upper":    func(v report.Verdict) string { return strings.ToUpper(string(v)) },
}).ParseFS(assets, "template/*.html"))
