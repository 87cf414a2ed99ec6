package main

import (
	"context"
	"fmt"

	"github.com/pressurelab/pressurelab/lab/report"
)

type reportCommand struct {
	File  string      `arg:"" help:"A report that --json saved."`
	Where outputFlags `embed:""`
}

func (reportCommand) Help() string {
	return `The books are added up again, and each verdict is held to its figures, so a report that was edited or cut is refused. Otherwise the exit status is that of the verdict.

Examples:

	pressure report old.json
	pressure report old.json --html old.html`
}

func (cmd reportCommand) Run(ctx context.Context, c *console) error {
	saved := &suite{jobs: []*job{{name: cmd.File, inputs: []string{cmd.File}}}}
	return saved.run(ctx, c, cmd.Where, func(*job) (findings, error) {
		r, err := loadVerified(cmd.File)
		if err != nil {
			return findings{}, err
		}
		return findingsOf(r), nil
	})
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
