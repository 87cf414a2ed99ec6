package main

import (
	"io"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/html"
	"github.com/pressurelab/pressurelab/lab/report/summary"
)

// findings are what a command has to show of one scenario.
type findings struct {
	verdict    report.Verdict
	set        []string // the changes that the verdict rests on, as PATH=VALUE
	headline   string   // in place of the verdict, in a tally
	text       func(io.Writer) error
	json, html func(io.Writer) error // html is nil if no run ended
	section    func(name string) summary.Section
	runs       []*report.Report // those that are samples of one thing
}

func findingsOf(r *report.Report) findings {
	return findings{
		verdict: r.Verdict, text: r.WriteText, json: r.WriteJSON, runs: []*report.Report{r},
		html:    func(w io.Writer) error { return html.Write(w, r) },
		section: func(name string) summary.Section { return summary.Run(name, r) },
	}
}

// findingsOfStudy saves one of a study's runs, and sums up the study itself.
func findingsOfStudy(verdict report.Verdict, text func(io.Writer) error, telling *report.Report) (found findings) {
	if telling != nil {
		found = findingsOf(telling)
	}
	found.verdict, found.text = verdict, text
	found.section = func(name string) summary.Section { return summary.Study(name, verdict, text) }
	return found
}
