package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
	"github.com/pressurelab/pressurelab/lab/report/html"
	"github.com/pressurelab/pressurelab/lab/report/summary"
)

type compareCommand struct {
	Old       string       `arg:"" help:"The report from before the change, or a folder of them."`
	New       string       `arg:"" help:"The report from after it, or a folder of them with the same names."`
	Tolerance []string     `sep:"none" placeholder:"FIGURE=AMOUNT" help:"How much worse a figure may get: age_p99=10%, age_p99=20ms, dropped=0 or queue_max=off. May be repeated."`
	JSON      string       `placeholder:"FILE" help:"Save the comparison as JSON. \"-\" puts it on standard output, in place of the text."`
	HTML      string       `placeholder:"FILE" help:"Draw both runs on the same charts, as one page that opens offline."`
	ForCI     summaryFlags `embed:""`
}

func (compareCommand) Help() string {
	return `The last line is FIXED or NO REGRESSION (exit status 0), REGRESSED or STILL FAILS (1), or INCONCLUSIVE if a check has gone missing or can no longer be decided (3).

Examples:

	pressure compare old.json new.json
	pressure compare old.json new.json --tolerance age_p99=5% --tolerance dropped=0
	pressure compare old/ new/ --markdown summary.md`
}

func (cmd compareCommand) Run(ctx context.Context, c *console) error {
	tolerances, badTolerance := compare.ParseTolerances(cmd.Tolerance...)
	pairs, badPaths := cmd.pairs()
	if err := errors.Join(badTolerance, badPaths); err != nil {
		return err
	}
	c.noteOverrides("--tolerance", cmd.Tolerance, func(figure, value string) string {
		return fmt.Sprint(strings.ToLower(figure), strings.HasSuffix(value, "%")) // a share and an amount go together
	})
	return pairs.run(ctx, c, outputFlags{JSON: cmd.JSON, HTML: cmd.HTML, ForCI: cmd.ForCI}, func(j *job) (findings, error) {
		if len(j.inputs) == 1 {
			return cmd.unpaired(j)
		}
		before, badOld := loadVerified(j.inputs[0])
		after, badNew := loadVerified(j.inputs[1])
		if err := errors.Join(badOld, badNew); err != nil {
			return findings{}, err
		}
		comparison := compare.Reports(before, after, tolerances)
		return findings{
			verdict: comparison.Verdict(), headline: string(comparison.Headline()), text: comparison.WriteText, json: comparison.WriteJSON,
			html:    func(w io.Writer) error { return html.WriteComparison(w, before, after, tolerances) },
			section: func(name string) summary.Section { return summary.Comparison(name, comparison) },
		}, nil
	})
}

// pairs makes a job of two files, or of each name in two folders. Its inputs are the old
// report and the new, or the only one of that name.
func (cmd compareCommand) pairs() (*suite, error) {
	isFolder := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	}
	if !isFolder(cmd.Old) && !isFolder(cmd.New) {
		return &suite{jobs: []*job{{name: cmd.New + " against " + cmd.Old, inputs: []string{cmd.Old, cmd.New}}}}, nil
	}
	pairs := &suite{several: true}
	for _, folder := range []string{cmd.Old, cmd.New} {
		names, err := reportsIn(folder)
		if err != nil {
			return nil, fmt.Errorf("compare takes two reports or two folders of them: %w", err)
		}
		for _, name := range names {
			i := slices.IndexFunc(pairs.jobs, func(j *job) bool { return j.name == name })
			if i < 0 {
				i, pairs.jobs = len(pairs.jobs), append(pairs.jobs, &job{name: name, stem: strings.TrimSuffix(name, filepath.Ext(name))})
			}
			pairs.jobs[i].inputs = append(pairs.jobs[i].inputs, filepath.Join(folder, name))
		}
	}
	return pairs, nil
}

// reportsIn passes over the JSON files that are scenarios, rates or comparisons.
func reportsIn(folder string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || strings.HasPrefix(name, ".") || !strings.EqualFold(filepath.Ext(name), ".json") {
			continue
		}
		if keys, read := keysOf(filepath.Join(folder, name)); !read || keys.Clock != nil || keys.Conservation != nil {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s holds no report; a run of several scenarios saves them with --json FOLDER", folder)
	}
	return names, nil
}

// unpaired lets a new report stand by its own verdict. One that has gone shows nothing.
func (cmd compareCommand) unpaired(j *job) (findings, error) {
	verdict, headline, why := report.Inconclusive, "MISSING", "Only the old folder has it."
	if j.inputs[0] == filepath.Join(cmd.New, j.name) {
		r, err := loadVerified(j.inputs[0])
		if err != nil {
			return findings{}, err
		}
		verdict, headline = r.Verdict, "NEW "+strings.ToUpper(string(r.Verdict))
		why = "Only the new folder has it, and its verdict is " + string(r.Verdict) + "."
	}
	found := findingsOfStudy(verdict, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, why)
		return err
	}, nil)
	found.headline = headline
	return found, nil
}
