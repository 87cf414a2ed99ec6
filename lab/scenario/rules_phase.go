package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

func (c *checker) phase(s Scenario, at place, p Phase) {
	replayed := p.Trace != "" || len(p.Recorded) > 0
	unread := p.Rates != "" && len(p.Series) == 0
	c.Refuse(p.Duration == 0 && !replayed && !unread, at.At("duration"), "is missing; give one such as 10s")
	c.Refuse(p.RampTo != nil && p.Oscillate != nil, at.At("oscillate"), "cannot go with ramp_to; keep one, or use two phases")
	if p.Oscillate != nil {
		c.Refuse(p.Oscillate.Period < minPeriod, at.At("oscillate", "period"), "is missing or too short; use %v or more", minPeriod)
	}
	if replayed {
		const traced = "cannot go with a trace, which fixes every arrival; remove one of them"
		c.Refuse(p.Rate != 0, at.At("rate"), traced)
		c.Refuse(p.RampTo != nil, at.At("ramp_to"), traced)
		c.Refuse(p.Oscillate != nil, at.At("oscillate"), traced)
		c.Refuse(p.Arrivals == Poisson, at.At("arrivals"), traced)
		c.Refuse(p.Rates != "", at.At("rates"), traced)
		c.Refuse(p.Rates == "" && len(p.Series) > 0, at.At("series"), traced)
		c.arrivals(s, at, p)
	}
	c.series(at, p)
}

// arrivals checks a phase's recorded arrivals, which are in order of time.
func (c *checker) arrivals(s Scenario, at place, p Phase) {
	if len(p.Recorded) == 0 {
		return
	}
	c.Refuse(p.Recorded[0].At < 0, at.At("recorded"), "has an arrival before the phase's start; count times from zero")
	if last := p.Recorded[len(p.Recorded)-1].At; last >= p.Duration {
		c.Addf(at.At("duration"), "%s does not reach past the last recorded arrival, at %s; lengthen it, or leave it out to fit the trace",
			input.FormatDuration(p.Duration), input.FormatDuration(last))
	}
	classes := s.loadClasses()
	for _, a := range p.Recorded {
		if err := checkArrival(a, classes); err != nil {
			c.Addf(at.At("recorded"), "at %s: %v", input.FormatDuration(a.At), err)
			return
		}
	}
}

func checkArrival(a Arrival, classes []string) error {
	if a.Class != "" && !slices.Contains(classes, a.Class) {
		return fmt.Errorf("there is no class %s; %s", input.Quote(a.Class), input.Suggest(a.Class, classes))
	}
	if len(a.Key) > maxKey {
		return fmt.Errorf("the key %s is past the limit of %d bytes; shorten it", input.Quote(a.Key), maxKey)
	}
	if !input.Printable(a.Key) {
		return fmt.Errorf("the key %s has a character that cannot be printed on one line; remove it", input.Quote(a.Key))
	}
	return nil
}

// series checks a phase's rates over time.
func (c *checker) series(at place, p Phase) {
	if c.Trusts("rates") {
		c.Refuse(p.Column != "" && p.Rates == "", at.At("column"), "picks a series from a file; add rates, or remove it")
		c.Refuse(p.RatesAre != "" && p.Rates == "", at.At("rates_are"), "says how to read a file; add rates, or remove it")
	}
	if p.Rates == "" && len(p.Series) == 0 {
		c.Refuse(p.Scale != 0 && c.Trusts("rates", "series"), at.At("scale"), "multiplies a series of rates; add rates, or remove it")
		return
	}
	const rated = "cannot go with a series of rates; remove one of them, or use scale to raise the series"
	c.Refuse(p.Rate != 0, at.At("rate"), rated)
	c.Refuse(p.RampTo != nil, at.At("ramp_to"), rated)
	c.Refuse(p.Oscillate != nil, at.At("oscillate"), rated)

	whole := at.At("series")
	if p.Rates != "" {
		whole = at.At("rates")
	}
	for i, step := range p.Series {
		err := cmp.Or(input.InRange(step.At, input.MaxDuration, input.FormatDuration), input.InRange(step.Rate*p.Scale, maxRate, input.ShortNumber))
		if i > 0 && step.At <= p.Series[i-1].At {
			err = errors.New("is not after the step before it; put them in order of time")
		}
		if err != nil && c.Trusts("scale", "at") {
			c.Addf(whole, "at %s: %v", input.FormatDuration(step.At), err)
			return
		}
	}
}
