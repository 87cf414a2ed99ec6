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

	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/report"
)

// What observing may cost.
const (
	maxSlowdown = 0.05
	// maxAllocations leaves room for the few that closing a window makes, and none
	// for one in every hundred deliveries.
	maxAllocations = 0.005
)

const (
	confidence = 0.95
	// fewestRounds is the fewest whose median has an interval at that confidence.
	fewestRounds = 6

	// A round is some tens of milliseconds, so that a machine's moods fall on both modes.
	busyWork    = 10 * time.Microsecond
	busyEvents  = 1 << 12
	emptyEvents = 1 << 16
)

// buses are those on which the cost is measured. A user's is one channel.
var buses = []struct {
	name  string
	users bool
}{{"built-in", false}, {"user", true}}

// Costs is what the lab's ledger and meters add to a delivery.
type Costs struct {
	Rounds int
	Buses  []BusCosts

	// Verdict is Fail if that of any Slowdown or Allocations is, and Pass if all are.
	Verdict report.Verdict
}

// BusCosts are the costs on one bus.
type BusCosts struct {
	Bus         string // "built-in", or "user" for a lab.Bus of one channel
	Busy, Empty Pair   // with a handler of 10 µs, and with one that does nothing

	Added       Estimate // nanoseconds, to an empty delivery; it is not judged
	Slowdown    Estimate // the share of the busy handler's throughput that is lost
	Allocations Estimate // added to an empty delivery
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

// Overhead measures what observing a run costs on this machine, and judges it. On the
// built-in bus and on a user's, it must take no more than 5% of the throughput of a handler
// that computes for 10 µs, and allocate nothing.
//
// Each round keeps one worker busy with the books and without, first one and then the other
// by turns. A hundred rounds take about a minute, and are enough on a quiet machine.
func Overhead(ctx context.Context, rounds int) (*Costs, error) {
	if rounds < fewestRounds {
		return nil, fmt.Errorf("a confidence interval takes at least %d rounds, not %d", fewestRounds, rounds)
	}
	measured := make([][]round, len(buses))
	for i := range rounds {
		for b, bus := range buses {
			busy, err := inBothModes(ctx, saturation(busyEvents, busyWork, bus.users), i%2 == 0)
			if err != nil {
				return nil, err
			}
			empty, err := inBothModes(ctx, saturation(emptyEvents, 0, bus.users), i%2 == 0)
			if err != nil {
				return nil, err
			}
			measured[b] = append(measured[b], round{busy, empty})
		}
	}
	return judgeRounds(measured), nil
}

type round struct{ busy, empty modes }

type modes struct{ control, instrumented delivery }

func inBothModes(ctx context.Context, s live.Saturation, controlFirst bool) (m modes, err error) {
	for _, s.Bare = range []bool{controlFirst, !controlFirst} {
		into := &m.instrumented
		if s.Bare {
			into = &m.control
		}
		if *into, err = measure(ctx, s); err != nil {
			return m, err
		}
	}
	return m, nil
}

// judgeRounds takes the rounds of each of the buses.
func judgeRounds(byBus [][]round) *Costs {
	c := &Costs{Rounds: len(byBus[0]), Verdict: report.Pass}
	var verdicts []report.Verdict
	for i, rounds := range byBus {
		costs := costsOf(buses[i].name, rounds)
		c.Buses, verdicts = append(c.Buses, costs), append(verdicts, costs.Slowdown.Verdict(), costs.Allocations.Verdict())
	}
	for _, worse := range []report.Verdict{report.Inconclusive, report.Fail} {
		if slices.Contains(verdicts, worse) {
			c.Verdict = worse
		}
	}
	return c
}

// costsOf compares within each round and only then takes medians, which cancels
// whatever slowed both modes alike.
func costsOf(bus string, rounds []round) BusCosts {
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
			Control:      median(func(r round) float64 { return of(r).control.nanoseconds }),
			Instrumented: median(func(r round) float64 { return of(r).instrumented.nanoseconds }),
		}
	}
	return BusCosts{
		Bus:         bus,
		Busy:        pair(func(r round) modes { return r.busy }),
		Empty:       pair(func(r round) modes { return r.empty }),
		Added:       estimate(0, func(r round) float64 { return r.empty.instrumented.nanoseconds - r.empty.control.nanoseconds }),
		Slowdown:    estimate(maxSlowdown, func(r round) float64 { return 1 - r.busy.control.nanoseconds/r.busy.instrumented.nanoseconds }),
		Allocations: estimate(maxAllocations, func(r round) float64 { return r.empty.instrumented.allocations - r.empty.control.allocations }),
	}
}

// WriteText gives the times, each estimate beside its limit, and last the verdict.
func (c *Costs) WriteText(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, b := range c.Buses {
		fmt.Fprintf(out, "On the %s bus, observing adds %.0f ns to an empty handler (%.0f to %.0f).\n", b.Bus, b.Added.Median, b.Added.Low, b.Added.High)
	}
	fmt.Fprintf(out, "\nbus\tone delivery\tcontrol\tinstrumented\n")
	for _, b := range c.Buses {
		fmt.Fprintf(out, "%s\tempty handler\t%v\t%v\n", b.Bus, b.Empty.Control, b.Empty.Instrumented)
		fmt.Fprintf(out, "%s\thandler of %v\t%v\t%v\n", b.Bus, busyWork, b.Busy.Control, b.Busy.Instrumented)
	}
	fmt.Fprintf(out, "\nbus\tcost of observing\tmedian\t95%% interval\tlimit\tverdict\n")
	for _, b := range c.Buses {
		line := func(name, format string, scale float64, e Estimate) {
			show := func(v float64) string { return fmt.Sprintf(format, v*scale) }
			fmt.Fprintf(out, "%s\t%s\t%s\t%s to %s\t%s\t%s\n", b.Bus, name, show(e.Median), show(e.Low), show(e.High), show(e.Limit), e.Verdict())
		}
		line(fmt.Sprintf("throughput lost, handler of %v", busyWork), "%.1f%%", 100, b.Slowdown)
		line("allocations added, empty handler", "%.3f", 1, b.Allocations)
	}
	if c.Verdict == report.Inconclusive {
		fmt.Fprintln(out, "\nA limit lies inside its interval: measure again on a quieter machine.")
	}
	fmt.Fprintf(out, "\nrounds=%d %s\n", c.Rounds, strings.ToUpper(string(c.Verdict)))
	return out.Flush()
}
