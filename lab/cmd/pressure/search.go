package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/study"
)

type searchCommand struct {
	Vary   string     `required:"" placeholder:"PATH=LOW..HIGH" help:"The setting to vary, and the two ends of its range."`
	Within percentage `default:"0%" placeholder:"N%" help:"Stop once the passing and failing values are this close, which saves runs on the real clock."`
	Flags  runFlags   `embed:""`
}

func (searchCommand) Help() string {
	return `A value is safe when its run passes, loses nothing that the scenario does not expect to lose, and ends with no queue still growing. The two ends tell which way is safe. A saved report is that of the passing value at the limit, or of a failing one if none passes.

Examples:

	pressure search --profile burst --clock sim --vary burst.rate=100..10000
	pressure search --profile burst --clock sim --vary slow.buffer.limit=1..100000
	pressure search --profile burst --clock sim --set burst.rate=8000 --vary slow.workers=1..64
	pressure search --profile smoke --bus nats --set subscriber.service=1ms --vary baseline.rate=200..5000 --within 10%`
}

func (cmd searchCommand) Run(ctx context.Context, c *console) error {
	path, ends, _ := strings.Cut(cmd.Vary, "=")
	low, high, ok := strings.Cut(ends, "..")
	if !ok || strings.HasPrefix(high, ".") { // "1...5" could end at 5 or at 0.5
		return fmt.Errorf("--vary %q: write PATH=LOW..HIGH, as in --vary overload.rate=100..10000", cmd.Vary)
	}
	vary := study.Range{Path: strings.TrimSpace(path), Low: low, High: high, Within: float64(cmd.Within)}

	return cmd.Flags.carryOut(ctx, c, func(ctx context.Context, rig *rig, s lab.Scenario) (findings, error) {
		rig.inStudy = true
		vary.OnProbe = func(p study.Probe) { rig.announce(fmt.Sprintf("%s=%s is %s", vary.Path, p.Value, p.Finding())) }
		limit, err := study.Search(ctx, rig.run, s, vary)
		if err != nil {
			return findings{}, err
		}
		var telling *lab.Report
		if side := cmp.Or(limit.Passing, limit.Failing); side != nil {
			telling = side.Report
		}
		found := findingsOfStudy(limit.Verdict(), limit.WriteText, telling)
		if limit.Passing != nil {
			found.set = []string{vary.Path + "=" + limit.Passing.Value}
		}
		return found, nil
	})
}
