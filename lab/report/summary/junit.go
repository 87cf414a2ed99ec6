package summary

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/report/trials"
)

type (
	testSuites struct {
		XMLName xml.Name `xml:"testsuites"`
		Name    string   `xml:"name,attr"`
		counts
		Suites []testSuite `xml:"testsuite"`
	}
	testSuite struct {
		Name string `xml:"name,attr"`
		counts
		Time   string     `xml:"time,attr"`
		Cases  []testCase `xml:"testcase"`
		Output string     `xml:"system-out"`
	}
	counts struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
	}
	testCase struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		Failure *problem `xml:"failure"`
		Error   *problem `xml:"error"`
		Skipped *problem `xml:"skipped"`
	}
	problem struct {
		Type    report.Verdict `xml:"type,attr,omitempty"`
		Message string         `xml:"message,attr"`
		Detail  string         `xml:",chardata"`
	}
)

// WriteJUnit writes a test suite for each section. What is inconclusive is an error
// and not a skipped test, which would show as a success.
func WriteJUnit(w io.Writer, sections ...Section) error {
	all := testSuites{Name: "pressure"}
	for _, s := range sections {
		suite := testSuite{Name: layout.Text(s.name), counts: s.counts, Time: fmt.Sprintf("%.3f", s.took.Seconds()), Cases: s.cases, Output: s.text}
		all.Suites = append(all.Suites, suite)
		all.counts = counts{all.Tests + suite.Tests, all.Failures + suite.Failures, all.Errors + suite.Errors}
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

// test adds a test case, and counts it.
func (s *Section) test(name string, verdict report.Verdict, message, detail string) {
	c, found := testCase{Name: layout.Text(name), Class: layout.Text(s.name)}, &problem{verdict, message, detail}
	switch verdict {
	case report.Pass:
	case trials.NotRun:
		c.Skipped = &problem{Message: message}
	case report.Fail:
		c.Failure = found
		s.counts.Failures++
	default:
		c.Error = found
		s.counts.Errors++
	}
	s.cases = append(s.cases, c)
	s.counts.Tests++
}
