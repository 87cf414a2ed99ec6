package main

import (
	"errors"
	"fmt"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/report/compare"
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

func (cmd reportCommand) Run(c *console) error {
	outputs, err := cmd.Where.prepare(cmd.File)
	if err != nil {
		return err
	}
	r, err := loadVerified(cmd.File)
	if err != nil {
		return err
	}
	return outputs.write(c, findingsOf(r))
}

type compareCommand struct {
	Old       string   `arg:"" help:"The report from before the change."`
	New       string   `arg:"" help:"The report from after it."`
	Tolerance []string `sep:"none" placeholder:"FIGURE=AMOUNT" help:"How much worse a figure may get: age_p99=10%, age_p99=20ms, dropped=0 or queue_max=off. May be repeated."`
}

func (compareCommand) Help() string {
	return `The exit status is 1 if a check newly fails, or a figure got worse by more than its tolerance, and 3 if a check can no longer be decided.

Examples:

	pressure compare old.json new.json
	pressure compare old.json new.json --tolerance age_p99=5% --tolerance dropped=0`
}

func (cmd compareCommand) Run(c *console) error {
	tolerances, badTolerance := compare.ParseTolerances(cmd.Tolerance...)
	before, badOld := loadVerified(cmd.Old)
	after, badNew := loadVerified(cmd.New)
	if err := errors.Join(badTolerance, badOld, badNew); err != nil {
		return err
	}
	comparison := compare.Reports(before, after, tolerances)
	c.status = statusOf[comparison.Verdict()]
	return comparison.WriteText(c.stdout)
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
