package compare

import (
	"slices"

	"github.com/pressurelab/pressurelab/lab/report"
)

// Headline is what a comparison comes to.
type Headline string

const (
	Fixed        Headline = "FIXED"       // the old run failed, and the new one passes by the old limits
	StillFails   Headline = "STILL FAILS" // nothing got worse, and the new run fails, by its own limits or the old
	Regressed    Headline = "REGRESSED"
	NoRegression Headline = "NO REGRESSION"

	// Inconclusive is for a check that can no longer be decided, as when the new run was
	// cut short or no longer has it, and for runs with nothing to compare.
	Inconclusive Headline = "INCONCLUSIVE"
)

// Verdict is Pass for a fix and for no regression.
func (h Headline) Verdict() report.Verdict {
	switch h {
	case Fixed, NoRegression:
		return report.Pass
	case Inconclusive:
		return report.Inconclusive
	}
	return report.Fail
}

// Headline sums the comparison up.
func (c *Comparison) Headline() Headline {
	switch {
	case c.Regressed():
		return Regressed
	case c.NewVerdict == report.Fail || c.someCheck(report.Fail):
		return StillFails
	case c.fixed():
		return Fixed
	case c.Unmatched || c.someCheck(report.Inconclusive):
		return Inconclusive
	}
	return NoRegression
}

// Verdict is that of the headline.
func (c *Comparison) Verdict() report.Verdict { return c.Headline().Verdict() }

// Regressed reports whether a check newly fails or a figure is past its tolerance.
func (c *Comparison) Regressed() bool {
	return slices.ContainsFunc(c.Checks, CheckChange.NewlyFails) || slices.ContainsFunc(c.Moves, func(m Move) bool { return m.Regressed })
}

func (c *Comparison) fixed() bool {
	return c.OldVerdict == report.Fail && c.NewVerdict == report.Pass && !c.Unmatched && !c.someCheck(report.Fail) && !c.someCheck(report.Inconclusive)
}

func (c *Comparison) someCheck(verdict report.Verdict) bool {
	return slices.ContainsFunc(c.Checks, func(c CheckChange) bool { return c.Verdict() == verdict })
}
