package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Range is the setting that a search varies, and the values that it may try.
type Range struct {
	Path      string // as for [scenario.Scenario.Set]
	Low, High string // written as in a scenario file

	// Within ends the search once its two sides are this close: 0.05 is 5%. At zero
	// it goes on to neighbouring whole numbers, or to three significant digits of
	// a fraction.
	Within float64

	// OnProbe, if set, is told of each probe as it ends.
	OnProbe func(Probe)
}

// Limit is what a search found.
type Limit struct {
	Path string

	// Passing and Failing stand on either side of the limit. Failing is nil when
	// the whole range passes, and Passing when no value was found that does.
	Passing, Failing *Probe

	Probes      []Probe // in the order tried
	Interrupted bool    // so the sides may still be far apart

	// NotMonotonic is set when Probes change between safe and failing more than once.
	// Passing and Failing then stand at the limit nearest to a safe end of the range.
	NotMonotonic bool
}

// Verdict is Pass if a safe value was found, and Fail if the range has none.
// It is Inconclusive if no probe could tell, or the search was interrupted.
func (l *Limit) Verdict() report.Verdict {
	switch {
	case l.Interrupted:
		return report.Inconclusive
	case l.Passing != nil:
		return report.Pass
	case slices.ContainsFunc(l.Probes, func(p Probe) bool { return p.Verdict == report.Fail }):
		return report.Fail
	}
	return report.Inconclusive
}

// Search finds where in a range a scenario stops being safe, as [Probe] defines
// that. It tries the two ends to learn which way is safe, and then halves the gap.
// On the sim clock it also tries a dozen values across the range, to see whether that
// holds more than one limit. They count as probes only if it does.
//
// When ctx ends, so does the search, with what it had found.
func Search(ctx context.Context, run Runner, s lab.Scenario, vary Range, options ...lab.Option) (*Limit, error) {
	number, err := s.Number(vary.Path)
	if err != nil {
		return nil, err
	}
	s.Report = scenario.Full // a brief one would pass a rate that was never offered
	search := search{Range: vary, scenario: s, number: number, limit: &Limit{Path: vary.Path}}
	search.run = func(s lab.Scenario) (*lab.Report, error) {
		r, err := run(ctx, s, options...)
		return r, cmp.Or(err, ctx.Err()) // half a run says nothing about its value
	}
	low, high, err := search.ends()
	if err != nil {
		return nil, err
	}
	if err = search.fromEnds(low, high); err == nil && search.limit.Probes[0].Report.Clock == report.Sim {
		err = search.survey(low, high)
	}
	if search.limit.Interrupted = ctx.Err() != nil; err != nil && !search.limit.Interrupted {
		return nil, err
	}
	return search.limit, nil
}

type search struct {
	Range
	scenario lab.Scenario
	number   scenario.Number
	run      func(lab.Scenario) (*lab.Report, error)
	limit    *Limit
}

// ends reads the range, and makes sure that both ends can run before either does.
func (s search) ends() (low, high float64, err error) {
	if !(s.Within >= 0 && s.Within < 1) {
		return 0, 0, fmt.Errorf("a search cannot end within %v%% of its limit; choose a share such as 5%%", 100*s.Within)
	}
	for _, end := range []string{s.Low, s.High} {
		varied, err := s.with(end)
		if err != nil {
			return 0, 0, err
		}
		if _, err := varied.Resolve(); err != nil {
			return 0, 0, fmt.Errorf("with %s=%s: %w", s.Path, end, err)
		}
	}
	low, badLow := s.number.Parse(s.Low)
	high, badHigh := s.number.Parse(s.High)
	if err := errors.Join(badLow, badHigh); err != nil {
		return 0, 0, fmt.Errorf("%s: %w", s.Path, err)
	}
	if low == high {
		return 0, 0, fmt.Errorf("%s: both ends of the range are %s; give two different values", s.Path, s.number.Format(low))
	}
	return min(low, high), max(low, high), nil
}

func (s search) with(value string) (lab.Scenario, error) {
	varied := s.scenario
	err := varied.Set(s.Path, value)
	return varied, err
}

func (s search) fromEnds(low, high float64) error {
	first, err := s.probe(low)
	if err != nil {
		return err
	}
	s.limit.takeSides(first, first)
	last, err := s.probe(high)
	if err != nil {
		return err
	}
	return s.narrow(first, last, high-low)
}

// narrow halves the gap between two probes, given in either order, while they differ in promise.
func (s search) narrow(good, bad *Probe, width float64) error {
	if bad.promise() > good.promise() {
		good, bad = bad, good
	}
	for {
		s.limit.takeSides(good, bad)
		value, ok := s.between(good.Number, bad.Number, width)
		if !ok || good.promise() == bad.promise() {
			return nil
		}
		next, err := s.probe(value)
		if err != nil {
			return err
		}
		if next.promise() >= good.promise() {
			good = next
		} else {
			bad = next
		}
	}
}

func (l *Limit) takeSides(good, bad *Probe) {
	l.Passing, l.Failing = nil, nil
	if good.promise() == safe {
		l.Passing = good
	}
	if bad.promise() != safe {
		l.Failing = bad
	}
}

// finest is the least step worth taking, as a share of the range. Without it a
// limit at zero would be approached for ever.
const finest = 1e-6

// between picks the next value to try, unless a and b are as close as they need be.
func (s search) between(a, b, width float64) (float64, bool) {
	low, high := min(a, b), max(a, b)
	// Ranges span orders of magnitude, and high rates are the dearest to probe.
	middle := math.Sqrt(low * high)
	if low == 0 {
		middle = high / 2
	}
	middle, err := s.round(middle)
	closeEnough := high-low <= s.Within*low || !s.number.Whole() && low == 0 && high < finest*width
	return middle, err == nil && !closeEnough && low < middle && middle < high
}

// round takes a value above zero to a whole number, or to three digits of a fraction.
func (s search) round(value float64) (float64, error) {
	perUnit := 1.0
	for !s.number.Whole() && value*perUnit < 100 {
		perUnit *= 10
	}
	// Through text, so that the value is one which the setting can hold.
	return s.number.Parse(s.number.Format(math.Round(value*perUnit) / perUnit))
}

func (s search) probe(value float64) (*Probe, error) {
	p, err := s.try(value)
	if err == nil {
		s.keep(*p)
	}
	return p, err
}

func (s search) keep(p Probe) {
	s.limit.Probes = append(s.limit.Probes, p)
	if s.OnProbe != nil {
		s.OnProbe(p)
	}
}

func (s search) try(value float64) (*Probe, error) {
	p := &Probe{Value: s.number.Format(value), Number: value}
	varied, err := s.with(p.Value)
	if err == nil {
		p.Report, err = s.run(varied)
	}
	if err != nil {
		return nil, fmt.Errorf("with %s=%s: %w", s.Path, p.Value, err)
	}
	p.Verdict, p.Reason = weigh(p.Report)
	return p, nil
}
