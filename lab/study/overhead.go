package study

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/perf/benchmath"

	"github.com/pressurelab/pressurelab/lab/report"
)

// What observing may cost.
const (
	maxSlowdown = 0.05
	aimHandOffs = 2
	// maxAllocations leaves room for the few that closing a window makes, and none
	// for one in every hundred deliveries.
	maxAllocations = 0.005
)

const (
	confidence = 0.95
	// fewestRounds is the fewest whose median has an interval at that confidence.
	fewestRounds = 6

	// A round is some tens of milliseconds, so that a machine's moods fall on both modes.
	busyWork    = 5 * time.Microsecond
	busyEvents  = 1 << 13
	emptyEvents = 1 << 17
)

// Costs is what the lab's ledger and meters add to a delivery.
type Costs struct {
	Rounds int

	Busy, Empty Pair          // with a handler of 5 µs, and with one that does nothing
	HandOff     time.Duration // of one value through a buffered channel

	Slowdown    Estimate // the share of the busy handler's throughput that is lost
	HandOffs    Estimate // the time added to an empty delivery, in channel hand-offs; it is not judged
	Allocations Estimate // added to an empty delivery

	// Verdict is Fail if that of Slowdown or Allocations is, and Pass if both are.
	Verdict report.Verdict
}

// A Pair is the median time of a delivery in each mode.
type Pair struct{ Control, Instrumented time.Duration }

// An Estimate is a median over rounds with its 95% confidence interval.
type Estimate struct {
	Median, Low, High float64
	Limit             float64
}

// Verdict is Inconclusive while the limit lies inside the interval.
func (e Estimate) Verdict() report.Verdict {
	switch {
	case e.High <= e.Limit:
		return report.Pass
	case e.Low > e.Limit:
		return report.Fail
	}
	return report.Inconclusive
}

// Overhead measures what observing a run costs on this machine, and judges it. It
// must take no more than 5% of the throughput of a handler that computes for 5 µs,
// and allocate nothing.
//
// Each round runs a [Saturation] in both modes, first one and then the other by
// turns. A hundred rounds take under a minute, and are enough on a quiet machine.
func Overhead(ctx context.Context, rounds int) (*Costs, error) {
	if rounds < fewestRounds {
		return nil, fmt.Errorf("a confidence interval takes at least %d rounds, not %d", fewestRounds, rounds)
	}
	measured := make([]round, rounds)
	for i := range measured {
		var err error
		r, controlFirst := &measured[i], i%2 == 0
		if r.busy, err = inBothModes(ctx, Saturation{Events: busyEvents, Work: busyWork}, controlFirst); err != nil {
			return nil, err
		}
		if r.empty, err = inBothModes(ctx, Saturation{Events: emptyEvents}, controlFirst); err != nil {
			return nil, err
		}
		r.handOff = handOff(emptyEvents)
	}
	return judgeRounds(measured), nil
}

type round struct {
	busy, empty modes
	handOff     float64 // nanoseconds
}

type modes struct{ control, instrumented Delivery }

func inBothModes(ctx context.Context, s Saturation, controlFirst bool) (m modes, err error) {
	for _, s.Control = range []bool{controlFirst, !controlFirst} {
		into := &m.instrumented
		if s.Control {
			into = &m.control
		}
		if *into, err = s.Run(ctx); err != nil {
			return m, err
		}
	}
	return m, nil
}

// judgeRounds compares within each round and only then takes medians, which cancels
// whatever slowed both modes alike.
func judgeRounds(rounds []round) *Costs {
	estimate := func(limit float64, of func(round) float64) Estimate {
		values := make([]float64, len(rounds))
		for i, r := range rounds {
			values[i] = of(r)
		}
		s := benchmath.AssumeNothing.Summary(benchmath.NewSample(values, &benchmath.DefaultThresholds), confidence)
		return Estimate{Median: s.Center, Low: s.Lo, High: s.Hi, Limit: limit}
	}
	median := func(nanos func(round) float64) time.Duration { return time.Duration(estimate(0, nanos).Median + 0.5) }
	pair := func(of func(round) modes) Pair {
		return Pair{
			Control:      median(func(r round) float64 { return of(r).control.Nanoseconds }),
			Instrumented: median(func(r round) float64 { return of(r).instrumented.Nanoseconds }),
		}
	}
	c := &Costs{
		Rounds:  len(rounds),
		Busy:    pair(func(r round) modes { return r.busy }),
		Empty:   pair(func(r round) modes { return r.empty }),
		HandOff: median(func(r round) float64 { return r.handOff }),
		Slowdown: estimate(maxSlowdown, func(r round) float64 {
			return 1 - r.busy.control.Nanoseconds/r.busy.instrumented.Nanoseconds
		}),
		HandOffs: estimate(aimHandOffs, func(r round) float64 {
			return (r.empty.instrumented.Nanoseconds - r.empty.control.Nanoseconds) / r.handOff
		}),
		Allocations: estimate(maxAllocations, func(r round) float64 {
			return r.empty.instrumented.Allocations - r.empty.control.Allocations
		}),
		Verdict: report.Pass,
	}
	verdicts := []report.Verdict{c.Slowdown.Verdict(), c.Allocations.Verdict()}
	for _, worse := range []report.Verdict{report.Inconclusive, report.Fail} {
		if slices.Contains(verdicts, worse) {
			c.Verdict = worse
		}
	}
	return c
}

// WriteText gives the times, each estimate beside its limit, and last the verdict.
func (c *Costs) WriteText(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "one delivery\tcontrol\tinstrumented\n")
	fmt.Fprintf(out, "handler of %v\t%v\t%v\n", busyWork, c.Busy.Control, c.Busy.Instrumented)
	fmt.Fprintf(out, "empty handler\t%v\t%v\n", c.Empty.Control, c.Empty.Instrumented)
	fmt.Fprintf(out, "\nObserving adds %.2f channel hand-offs of %v to an empty handler (%.2f to %.2f).\n", c.HandOffs.Median, c.HandOff, c.HandOffs.Low, c.HandOffs.High)

	fmt.Fprintf(out, "\ncost of observing\tmedian\t95%% interval\tlimit\tverdict\n")
	line := func(name, format string, scale float64, e Estimate) {
		show := func(v float64) string { return fmt.Sprintf(format, v*scale) }
		fmt.Fprintf(out, "%s\t%s\t%s to %s\t%s\t%s\n", name, show(e.Median), show(e.Low), show(e.High), show(e.Limit), e.Verdict())
	}
	line(fmt.Sprintf("throughput lost, handler of %v", busyWork), "%.1f%%", 100, c.Slowdown)
	line("allocations added, empty handler", "%.3f", 1, c.Allocations)
	if c.Verdict == report.Inconclusive {
		fmt.Fprintln(out, "\nA limit lies inside its interval: measure again on a quieter machine.")
	}
	fmt.Fprintf(out, "\nrounds=%d %s\n", c.Rounds, strings.ToUpper(string(c.Verdict)))
	return out.Flush()
}
