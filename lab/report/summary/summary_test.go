package summary_test

import (
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
	"github.com/pressurelab/pressurelab/lab/report/internal/fake"
	"github.com/pressurelab/pressurelab/lab/report/summary"
)

// runOf is a run whose one subscriber, which should be prompt, took so long.
func runOf(subscriber string, age report.Millis) *report.Report {
	run := fake.Flawless(`{subscribers: [{name: ` + strconv.Quote(subscriber) + `}], phases: [{name: peak, duration: 2s, rate: 500}]}`)
	run.Age("peak", subscriber, age)
	return run.Judged()
}

func written(t *testing.T, write func(io.Writer, ...summary.Section) error, sections ...summary.Section) string {
	var b strings.Builder
	require.NoError(t, write(&b, sections...))
	return b.String()
}

type junit struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Cases    []struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		Failure []string `xml:"failure"`
	} `xml:"testsuite>testcase"`
}

func asJUnit(t *testing.T, sections ...summary.Section) (parsed junit) {
	require.NoError(t, xml.Unmarshal([]byte(written(t, summary.WriteJUnit, sections...)), &parsed))
	return parsed
}

func TestJUnitHasATestForEachCheck(t *testing.T) {
	r := runOf("web", 900)
	got := asJUnit(t, summary.Run("shop", r))

	require.Len(t, got.Cases, len(r.Checks))
	assert.Equal(t, []int{len(r.Checks), 1, 0}, []int{got.Tests, got.Failures, got.Errors})
	for i, check := range r.Checks {
		assert.Equal(t, check.Name, got.Cases[i].Name)
		if check.Verdict == report.Fail {
			assert.Equal(t, []string{check.Explain()}, got.Cases[i].Failure)
		}
	}
}

func TestOnlyAPassIsGreenInJUnit(t *testing.T) {
	cut := fake.Reference()
	cut.Stop(report.Interrupted, 20)
	for name, section := range map[string]summary.Section{
		"cut short":        summary.Run("a", cut.Judged()),
		"nothing to judge": summary.Run("a", &report.Report{Verdict: report.Inconclusive}),
		"never began":      summary.Error("a", errors.New("no such file")),
		"unmatched":        summary.Comparison("a", compare.Reports(runOf("web", 2), runOf("api", 2), nil)),
	} {
		assert.Positive(t, asJUnit(t, section).Errors, name)
	}
	same := asJUnit(t, summary.Comparison("a", compare.Reports(runOf("web", 2), runOf("web", 2), nil)))
	assert.Equal(t, []int{1, 0, 0}, []int{same.Tests, same.Failures, same.Errors})
}

func TestNamesStayText(t *testing.T) {
	const name = "<b>a|b`c*d[e](f)&lt;]]>_g_"
	sections := []summary.Section{
		summary.Run(name+"\n# \x00", runOf(name, 900)),
		summary.Comparison(name, compare.Reports(runOf(name, 2), runOf(name, 900), nil)),
		summary.Error("a", errors.New("</pre>\n\n<b>")),
	}
	got := asJUnit(t, sections...)
	assert.Equal(t, name+`\n# \x00`, got.Cases[0].Class)
	assert.Contains(t, got.Cases[len(got.Cases)-2].Name, name)

	markdown := written(t, summary.WriteMarkdown, sections...)
	assert.Contains(t, markdown, "| &lt;b&gt;a\\|b\\`c\\*d\\[e\\](f)&amp;lt;\\]\\]&gt;\\_g\\_ | 1,000 |")
	assert.Contains(t, markdown, "| healthy_isolation | fail | 900 ms | 100 ms |")
	assert.Equal(t, 1, strings.Count(markdown, "</pre>"))
	for _, markup := range []string{"<b>", "a|b", "[e](f)", "\n# ", "\x00"} {
		assert.NotContains(t, markdown, markup)
	}
}

func TestMarkdownStaysSmallWithAThousandSubscribers(t *testing.T) {
	r := fake.Flawless(`{subscribers: [{name: web, count: 1000}], phases: [{name: peak, duration: 1s, rate: 500}]}`).Judged()
	markdown := written(t, summary.WriteMarkdown, summary.Run("many", r))

	assert.Contains(t, markdown, "and 960 more")
	assert.Less(t, len(markdown), 10_000)
}

func TestMarkdownDoesNotRoundAwayANearMiss(t *testing.T) {
	assert.Contains(t, written(t, summary.WriteMarkdown, summary.Run("run", runOf("web", 100.25))), "| 100.25 ms | 100 ms |")
}
