package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/study"
)

// runFlags are those of every command that runs a scenario.
type runFlags struct {
	What  scenarioFlags `embed:"" group:"What to run:"`
	On    rigFlags      `embed:"" group:"What it runs on:"`
	Where outputFlags   `embed:"" group:"Reports:"`
}

// An inquiry runs a scenario as often as its question takes.
type inquiry func(context.Context, *rig, lab.Scenario) (findings, error)

// carryOut checks all that can be checked, and only then makes the inquiry of each scenario.
func (f runFlags) carryOut(ctx context.Context, c *console, inquire inquiry) error {
	suite, err := f.What.load(c)
	if err != nil {
		return err
	}
	rig, err := f.On.rig(c)
	if err != nil {
		return err
	}
	return suite.run(ctx, c, f.Where, func(j *job) (findings, error) { return inquire(ctx, rig, j.scenario) })
}

type runCommand struct {
	Flags    runFlags `embed:""`
	Repeat   *int     `group:"What to run:" placeholder:"N" help:"Run it N times, and judge the spread of throughput and p99 age. On the sim clock each run has the next seed."`
	Overhead bool     `group:"What to run:" help:"In place of a scenario, measure and judge what the lab's own meters cost here; --repeat sets the rounds (default: 100)."`
}

func (runCommand) Help() string {
	return `Ctrl-C ends the run with a report of what it had done; a second one quits at once.

Examples:

	pressure --profile smoke
	pressure --profile sustained-60s --clock sim --set slow_c.workers=2 --json new.json
	pressure --scenario scenarios/ --clock sim --junit results.xml --markdown summary.md
	pressure --profile burst --bus nats --html burst.html
	pressure --profile smoke --repeat 10 --bench local.txt
	pressure --profile smoke --set subscriber.count=4 --local-workers 2
	pressure --overhead`
}

func (cmd runCommand) Run(ctx context.Context, c *console) error {
	if cmd.Overhead {
		return cmd.overhead(ctx, c)
	}
	if cmd.Repeat != nil && *cmd.Repeat != 1 {
		return cmd.Flags.carryOut(ctx, c, cmd.repeatedly)
	}
	return cmd.Flags.carryOut(ctx, c, once)
}

func once(ctx context.Context, rig *rig, s lab.Scenario) (findings, error) {
	r, err := rig.run(ctx, s)
	if err != nil {
		return findings{}, err
	}
	return findingsOf(r), nil
}

func (cmd runCommand) repeatedly(ctx context.Context, rig *rig, s lab.Scenario) (findings, error) {
	rig.inStudy = true
	begun := 0
	counted := func(ctx context.Context, s lab.Scenario, options ...lab.Option) (*lab.Report, error) {
		begun++
		rig.announce(fmt.Sprintf("run %d of %d", begun, *cmd.Repeat))
		return rig.run(ctx, s, options...)
	}
	spread, err := study.Repeat(ctx, counted, s, *cmd.Repeat)
	if err != nil {
		return findings{}, err
	}
	firstAmiss := slices.IndexFunc(spread.Runs, func(r *lab.Report) bool { return r.Verdict != report.Pass })
	whole := slices.DeleteFunc(slices.Clone(spread.Runs), func(r *lab.Report) bool { return r.Ending.Reason == report.Interrupted })
	found := findingsOfStudy(spread.Verdict, spread.WriteText, spread.Runs[max(firstAmiss, 0)])
	found.runs = whole
	return found, nil
}

func (cmd runCommand) overhead(ctx context.Context, c *console) error {
	if !reflect.ValueOf(cmd.Flags).IsZero() {
		return errors.New("--overhead runs a load of its own and prints its result: it takes no other flag but --repeat")
	}
	rounds := 100
	if cmd.Repeat != nil {
		rounds = *cmd.Repeat
	}
	fmt.Fprintf(c.stderr, "measuring %d rounds\n", rounds)
	costs, err := study.Overhead(ctx, rounds)
	if err != nil {
		return err
	}
	c.status = statusOf[costs.Verdict]
	return costs.WriteText(c.stdout)
}
