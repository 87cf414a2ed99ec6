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

	// Inconclusive is for a check that cannot be decided, as when the new run was
	// cut short or no longer has it, and for runs with nothing to compare.
	Inconclusive Headline = "INCONCLUSIVE"
)

var verdicts = map[Headline]report.Verdict{
	Fixed: report.Pass, NoRegression: report.Pass, Inconclusive: report.Inconclusive, StillFails: report.Fail, Regressed: report.Fail,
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

// Verdict is Pass for a fix and for no regression.
func (c *Comparison) Verdict() report.Verdict { return verdicts[c.Headline()] }

// Regressed reports whether a check newly fails or a figure is past its tolerance.
func (c *Comparison) Regressed() bool {
	return slices.ContainsFunc(c.Checks, CheckChange.newlyFails) || slices.ContainsFunc(c.Moves, func(m Move) bool { return m.Regressed })
}

func (c *Comparison) fixed() bool {
	return c.OldVerdict == report.Fail && c.NewVerdict == report.Pass && !c.Unmatched && !c.someCheck(report.Fail) && !c.someCheck(report.Inconclusive)
}

func (c *Comparison) someCheck(verdict report.Verdict) bool {
	return slices.ContainsFunc(c.Checks, func(c CheckChange) bool { return c.Verdict() == verdict })
}
