package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report/summary"
)

// outputFlags say where reports go besides the text on standard output.
type outputFlags struct {
	JSON  string       `placeholder:"FILE" help:"Save the report as JSON. \"-\" puts it on standard output, in place of the text."`
	HTML  string       `placeholder:"FILE" help:"Draw the report as one page that opens offline."`
	Bench string       `placeholder:"FILE" help:"Write each run in Go's benchmark format, for benchstat."`
	ForCI summaryFlags `embed:""`
}

type summaryFlags struct {
	JUnit    string `name:"junit" placeholder:"FILE" help:"Write the checks as JUnit XML."`
	Markdown string `placeholder:"FILE" help:"Write a summary in Markdown, such as a CI job shows."`
}

const standardOutput = "-"

// An output is a format that a flag asks for. It is checked before there is anything
// to render, and rendered at the end.
type output struct {
	flag, path string
	render     func(io.Writer) error
	file       destination
}

type outputs []*output

// prepare gives each job its outputs, and the suite those that cover them all.
func (s *suite) prepare(f outputFlags) error {
	var inputs []string
	var all outputs
	for _, j := range s.jobs {
		j.outputs = outputs{
			{flag: "--json", path: f.JSON, render: func(w io.Writer) error { return j.found.json(w) }},
			{flag: "--html", path: f.HTML, render: func(w io.Writer) error { return j.found.html(w) }},
		}
		for _, o := range j.outputs {
			if err := s.nameFile(o, j); err != nil {
				return err
			}
		}
		inputs, all = append(inputs, j.inputs...), append(all, j.outputs...)
	}
	s.outputs = outputs{
		{flag: "--bench", path: f.Bench, render: s.writeBenchmarks},
		{flag: "--junit", path: f.ForCI.JUnit, render: func(w io.Writer) error { return summary.WriteJUnit(w, s.sections()...) }},
		{flag: "--markdown", path: f.ForCI.Markdown, render: func(w io.Writer) error { return summary.WriteMarkdown(w, s.sections()...) }},
	}
	all = append(all, s.outputs...)
	if slices.ContainsFunc(all, func(o *output) bool { return o.path == standardOutput }) {
		s.screen = io.Discard
	}
	return all.check(inputs...)
}

// nameFile puts a format that holds one run into a folder, when there may be several.
func (s *suite) nameFile(o *output, j *job) error {
	if o.path == "" || !s.several {
		return nil
	}
	if folder, err := os.Stat(o.path); err == nil && folder.IsDir() {
		o.path = filepath.Join(o.path, j.stem+"."+o.flag[len("--"):])
	} else if len(s.jobs) > 1 {
		return fmt.Errorf("%s %s can hold one run, and there are %d: name a folder that exists, and each gets a file in it", o.flag, o.path, len(s.jobs))
	}
	return nil
}

// check finds what would keep a report from being written, before there is one to
// lose. inputs are the files that the command reads.
func (all outputs) check(inputs ...string) error {
	for n, o := range all {
		if o.path == "" {
			continue
		}
		if i := slices.IndexFunc(all[:n], func(other *output) bool { return other.path == o.path || other.file.is(o.path) }); i >= 0 {
			return fmt.Errorf("%s and %s both write to %s: give each its own file", all[i].flag, o.flag, o.path)
		}
		if o.path == standardOutput {
			continue
		}
		var err error
		if o.file, err = reach(o.path); err != nil {
			return fmt.Errorf("%s %s cannot be written: %w", o.flag, o.path, err)
		}
		if slices.ContainsFunc(inputs, o.file.is) {
			return fmt.Errorf("%s %s would replace the file that is being read: choose another name", o.flag, o.path)
		}
	}
	return nil
}

// write tries every output, so that one that fails does not cost the others. Files
// come first, since a reader of standard output may be slow.
func (all outputs) write(stdout io.Writer) (err error) {
	for _, o := range all {
		if o.path == "" || o.path == standardOutput {
			continue
		}
		if bad := o.file.write(o.render); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s %s: %w", o.flag, o.path, bad))
		}
	}
	for _, o := range all {
		if o.path == standardOutput {
			err = errors.Join(err, o.render(stdout))
		}
	}
	return err
}
