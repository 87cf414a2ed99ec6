package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/html"
)

// outputFlags say where reports go besides the text on standard output.
type outputFlags struct {
	JSON  string `placeholder:"FILE" help:"Save the report as JSON. \"-\" puts it on standard output, in place of the text."`
	HTML  string `placeholder:"FILE" help:"Draw the report as one page that opens offline."`
	Bench string `placeholder:"FILE" help:"Write each run in Go's benchmark format, for benchstat."`
}

const standardOutput = "-"

// findings are what a command has to show.
type findings struct {
	verdict report.Verdict
	text    func(io.Writer) error
	report  *report.Report   // the one that tells most
	runs    []*report.Report // those that are samples of one thing
}

func findingsOf(r *report.Report) findings {
	return findings{verdict: r.Verdict, text: r.WriteText, report: r, runs: []*report.Report{r}}
}

func (f findings) json(w io.Writer) error { return f.report.WriteJSON(w) }
func (f findings) html(w io.Writer) error { return html.Write(w, f.report) }

func (f findings) bench(w io.Writer) (err error) {
	for _, r := range f.runs {
		err = errors.Join(err, r.WriteBenchmark(w))
	}
	return err
}

type output struct {
	flag, path string
	render     func(findings, io.Writer) error
	file       destination
}

type outputs []output

// prepare finds what would keep a report from being written, before there is one
// to lose. inputs are the files that the command reads.
func (f outputFlags) prepare(inputs ...string) (outputs, error) {
	var ready outputs
	for _, o := range []output{
		{flag: "--json", path: f.JSON, render: findings.json},
		{flag: "--html", path: f.HTML, render: findings.html},
		{flag: "--bench", path: f.Bench, render: findings.bench},
	} {
		if o.path == "" {
			continue
		}
		if i := slices.IndexFunc(ready, func(other output) bool { return other.path == o.path || other.file.is(o.path) }); i >= 0 {
			return nil, fmt.Errorf("%s and %s both write to %s: give each its own file", ready[i].flag, o.flag, o.path)
		}
		if o.path != standardOutput {
			var err error
			if o.file, err = reach(o.path); err != nil {
				return nil, fmt.Errorf("%s %s cannot be written: %w", o.flag, o.path, err)
			}
			if slices.ContainsFunc(inputs, o.file.is) {
				return nil, fmt.Errorf("%s %s would replace the file that is being read: choose another name", o.flag, o.path)
			}
		}
		ready = append(ready, o)
	}
	return ready, nil
}

// write tries every output, so that one that fails does not cost the others. Files
// come first, since a reader that closes standard output ends the process.
func (all outputs) write(c *console, f findings) (err error) {
	c.status = statusOf[f.verdict]
	if f.report == nil {
		return f.text(c.stderr) // interrupted before any run had ended
	}
	show := f.text
	for _, o := range all {
		render := func(w io.Writer) error { return o.render(f, w) }
		if o.path == standardOutput {
			show = render
		} else if fault := o.file.write(render); fault != nil {
			err = errors.Join(err, fmt.Errorf("%s %s: %w", o.flag, o.path, fault))
		}
	}
	return errors.Join(err, show(c.stdout))
}
