package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
	"github.com/pressurelab/pressurelab/lab/report/html"
	"github.com/pressurelab/pressurelab/lab/report/summary"
)

type reportCommand struct {
	File  string      `arg:"" help:"A report that --json saved."`
	Where outputFlags `embed:""`
}

func (reportCommand) Help() string {
	return `The books are added up and the checks judged again, so a report that was edited or cut is refused. Otherwise the exit status is that of the verdict.

Examples:

	pressure report old.json
	pressure report old.json --html old.html`
}

func (cmd reportCommand) Run(ctx context.Context, c *console) error {
	saved := &suite{jobs: []*job{{name: cmd.File, inputs: []string{cmd.File}}}}
	if err := cmd.Where.prepare(saved); err != nil {
		return err
	}
	return saved.run(ctx, c, func(*job) (findings, error) {
		r, err := loadVerified(cmd.File)
		if err != nil {
			return findings{}, err
		}
		return findingsOf(r), nil
	})
}

type compareCommand struct {
	Old       string       `arg:"" help:"The report from before the change."`
	New       string       `arg:"" help:"The report from after it."`
	Tolerance []string     `sep:"none" placeholder:"FIGURE=AMOUNT" help:"How much worse a figure may get: age_p99=10%, age_p99=20ms, dropped=0 or queue_max=off. May be repeated."`
	JSON      string       `placeholder:"FILE" help:"Save the comparison as JSON. \"-\" puts it on standard output, in place of the text."`
	HTML      string       `placeholder:"FILE" help:"Draw both runs on the same charts, as one page that opens offline."`
	ForCI     summaryFlags `embed:""`
}

func (compareCommand) Help() string {
	return `The exit status is 1 if a check newly fails, or a figure got worse by more than its tolerance, and 3 if a check has gone missing or can no longer be decided.

Examples:

	pressure compare old.json new.json
	pressure compare old.json new.json --tolerance age_p99=5% --tolerance dropped=0
	pressure compare old.json new.json --markdown summary.md --json -`
}

func (cmd compareCommand) Run(c *console) error {
	tolerances, badTolerance := compare.ParseTolerances(cmd.Tolerance...)
	before, badOld := loadVerified(cmd.Old)
	after, badNew := loadVerified(cmd.New)
	if err := errors.Join(badTolerance, badOld, badNew); err != nil {
		return err
	}
	c.noteOverrides("--tolerance", cmd.Tolerance, func(figure, value string) string {
		return fmt.Sprint(strings.ToLower(figure), strings.HasSuffix(value, "%")) // a share and an amount go together
	})
	comparison := compare.Reports(before, after, tolerances)
	formats := append(outputs{
		{flag: "--json", path: cmd.JSON, render: comparison.WriteJSON},
		{flag: "--html", path: cmd.HTML, render: func(w io.Writer) error { return html.WriteComparison(w, before, after, tolerances) }},
	}, cmd.ForCI.outputs(func() []summary.Section {
		return []summary.Section{summary.Comparison(cmd.New+" against "+cmd.Old, comparison)}
	})...)
	if err := formats.check(cmd.Old, cmd.New); err != nil {
		return err
	}
	c.status = statusOf[comparison.Verdict()]
	err := formats.write(c.stdout)
	if !formats.onStandardOutput() {
		err = errors.Join(err, comparison.WriteText(c.stdout))
	}
	return err
}

func loadVerified(path string) (*report.Report, error) {
	r, err := report.Load(path)
	if err != nil {
		return nil, err
	}
	if err := r.Verify(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}
