package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pressurelab/pressurelab/lab/program"
	"github.com/pressurelab/pressurelab/lab/report/html"
	"github.com/pressurelab/pressurelab/lab/report/summary"
	"github.com/pressurelab/pressurelab/lab/report/trials"
)

type checkCommand struct {
	Bus     string       `group:"The program:" placeholder:"jetstream|URL" help:"jetstream starts a server in this process, and kafka an imitation of one; a URL is kafka://, amqp://, jetstream:// or redis+streams://."`
	Body    string       `group:"The program:" placeholder:"FILE" help:"The message, in which {{id}}, {{number}} and {{key}} are filled in (default: {\"id\":\"{{id}}\",\"key\":\"{{key}}\"})."`
	Program programFlags `group:"The program:" embed:""`

	Only    []trials.Name `group:"The trials:" placeholder:"TRIAL" help:"Run only this: steady, backlog, kill, deploy, freeze, disconnect, outage or poison. May be repeated."`
	Once    bool          `group:"The trials:" help:"Fail on a repeat, even after a fault."`
	Grace   time.Duration `group:"The trials:" placeholder:"DURATION" help:"From SIGTERM to SIGKILL in a deploy (default: 30s)."`
	Service time.Duration `group:"The trials:" placeholder:"DURATION" help:"How long the downstream stand-in takes over a call (default: 100ms)."`
	Print   trials.Name   `group:"The trials:" placeholder:"TRIAL" help:"Measure the program, and print this trial as a scenario in place of running any."`

	JSON  string       `group:"Reports:" placeholder:"FILE" help:"Save the result as JSON, with each trial's report. \"-\" puts it on standard output, in place of the text."`
	HTML  string       `group:"Reports:" placeholder:"FILE" help:"Write the result as one page that opens offline."`
	ForCI summaryFlags `group:"Reports:" embed:""`

	Command []string `arg:"" optional:"" help:"After --, the command that starts one consumer."`
}

func (checkCommand) Help() string {
	return `The consumer takes its broker and names from PRESSURE_URL, PRESSURE_TOPIC and PRESSURE_GROUP, and on JetStream PRESSURE_STREAM. After each message it prints a line that matches --done and holds the message's id, or it calls PRESSURE_DOWNSTREAM with that id.

Examples:

	pressure check --bus kafka://localhost:9092 --done 'charged order' -- python consumer.py
	pressure check --bus jetstream --body order.json --only kill --only deploy -- ./consumer
	pressure check --bus amqp://localhost --topic orders --junit results.xml -- node worker.js`
}

func (cmd checkCommand) Run(ctx context.Context, c *console) error {
	if len(cmd.Command) == 0 {
		return errors.New("give the consumer's command after --, as in pressure check --bus jetstream --done 'charged order' -- ./consumer")
	}
	check := program.Check{
		Program: cmd.Program.program(c, cmd.Bus, cmd.Command), Body: cmd.Body, Once: cmd.Once, Only: cmd.Only, Service: cmd.Service, Grace: cmd.Grace,
	}
	if cmd.Print != "" {
		return cmd.print(ctx, c, check)
	}
	alone := &suite{jobs: []*job{{inputs: []string{cmd.Body}}}}
	return alone.run(ctx, c, outputFlags{JSON: cmd.JSON, HTML: cmd.HTML, ForCI: cmd.ForCI}, func(*job) (findings, error) {
		result, err := check.Run(ctx)
		if err != nil {
			return findings{}, err
		}
		fmt.Fprintln(c.stderr)
		return findings{
			verdict: result.Verdict, text: result.WriteText, json: result.WriteJSON,
			html:    func(w io.Writer) error { return html.WriteTrials(w, result) },
			section: func(string) summary.Section { return summary.Trials(result) },
		}, nil
	})
}

func (cmd checkCommand) print(ctx context.Context, c *console, check program.Check) error {
	if len(cmd.Only) > 0 || cmd.JSON+cmd.HTML != "" || cmd.ForCI != (summaryFlags{}) {
		return errors.New("--print runs no trial: leave out --only and the reports")
	}
	check.Only = []trials.Name{cmd.Print}
	plans, err := check.Scenarios(ctx)
	if err != nil {
		return err
	}
	return c.print(plans[0].YAML())
}
