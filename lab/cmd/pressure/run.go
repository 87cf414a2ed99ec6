package main

import (
	"context"
)

type runCommand struct {
	What  scenarioFlags `embed:"" group:"What to run:"`
	On    rigFlags      `embed:"" group:"What it runs on:"`
	Where outputFlags   `embed:"" group:"Reports:"`
}

func (runCommand) Help() string {
	return `Ctrl-C ends the run with a report of what it had done; a second one quits at once.

Examples:

	pressure --profile smoke
	pressure --profile sustained-60s --clock sim --set slow_c.workers=2 --json new.json
	pressure --profile burst --bus nats --html burst.html`
}

func (cmd runCommand) Run(ctx context.Context, c *console) error {
	s, err := cmd.What.load()
	if err != nil {
		return err
	}
	rig, err := cmd.On.rig(c)
	if err != nil {
		return err
	}
	outputs, err := cmd.Where.prepare(cmd.What.Scenario)
	if err != nil {
		return err
	}
	r, err := rig.run(ctx, s)
	if err != nil {
		return err
	}
	c.status = statusOf[r.Verdict]
	return outputs.write(c, findingsOf(r))
}
