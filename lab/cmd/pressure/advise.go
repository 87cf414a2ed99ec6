package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/study"
)

type adviseCommand struct {
	Flags    runFlags   `embed:""`
	Keep     []string   `group:"What a fix must do:" sep:"none" placeholder:"PATH" help:"Leave this setting or section as it is, such as billing.consume.partitions. May be repeated."`
	Headroom percentage `group:"What a fix must do:" default:"0%" placeholder:"PERCENT" help:"Hold under this much more load too, such as 20%."`
}

func (adviseCommand) Help() string {
	return `Each fix is proved on three seeds of the sim clock, and printed as flags to add to a run. It never changes the load, a service time, a fault, a limit or a guarantee, and sheds no command. --json saves the fixes, and the other reports are of the first fix's run. The exit status is 1 if there is no fix.

Examples:

	pressure advise --scenario mine.yaml
	pressure advise --scenario mine.yaml --keep billing.workers --headroom 20%
	pressure advise --profile burst --set burst.rate=8000 --json -`
}

func (cmd adviseCommand) Run(ctx context.Context, c *console) error {
	on := &cmd.Flags.On
	if on.Clock == "" {
		on.Clock = string(report.Sim)
	}
	others := *on
	others.Clock, others.MaxMemory = "", ""
	if strings.EqualFold(others.Bus, report.LocalBus) {
		others.Bus = ""
	}
	if strings.EqualFold(on.Clock, string(report.Real)) || !reflect.ValueOf(others).IsZero() {
		return errors.New("advise proves its fixes on the sim clock: leave out --clock, --bus, --store, --handler and workers, and then confirm a fix by a run with them")
	}
	terms := study.Terms{Keep: cmd.Keep, Headroom: float64(cmd.Headroom)}
	return cmd.Flags.carryOut(ctx, c, func(ctx context.Context, rig *rig, s lab.Scenario) (findings, error) {
		progress := trialProgress{out: c.stderr, live: columns(c.stderr) > 0}
		advice, err := terms.Advise(ctx, s, progress.ran, rig.options...)
		progress.stop()
		if err != nil {
			return findings{}, err
		}
		first := study.Fix{Report: advice.Original}
		if len(advice.Fixes) > 0 {
			first = advice.Fixes[0]
		}
		found := findingsOfStudy(advice.Verdict(), advice.WriteText, first.Report)
		found.set, found.json = first.Set, advice.WriteJSON
		return found, nil
	})
}

// trialProgress keeps one line up to date on a terminal, and elsewhere writes one every few seconds.
type trialProgress struct {
	out          io.Writer
	live         bool
	runs, passed int
	shown        time.Time
}

func (p *trialProgress) ran(_ []string, verdict report.Verdict) {
	if p.runs++; verdict == report.Pass {
		p.passed++
	}
	line := fmt.Sprintf("trying changes: run %d, %d passed", p.runs, p.passed)
	if p.live {
		fmt.Fprint(p.out, "\r", line)
	} else if time.Since(p.shown) > 3*time.Second {
		fmt.Fprintln(p.out, line)
		p.shown = time.Now()
	}
}

func (p *trialProgress) stop() {
	if p.live && p.runs > 0 {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
