package study

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
)

// A Probe is one run of a search. It is safe, and its Verdict is Pass, when every
// check passed and [report.Report.Unsustainable] has nothing against it.
type Probe struct {
	Value   string  // as a scenario file writes it
	Number  float64 // the same, as [scenario.Number] counts it
	Verdict report.Verdict
	Reason  string // why it is not safe
	Report  *lab.Report
}

// promise ranks probes by how likely it is that safe values lie on their side.
type promise int

const (
	unsafe promise = iota
	thin           // too few events to judge; a rate of 1 should not spoil a search of 1..100000
	safe
)

func (p *Probe) promise() promise {
	otherDoubt := func(c report.Check) bool { return c.Doubt != report.FewSamples }
	switch {
	case p.Verdict == report.Pass:
		return safe
	case p.Verdict == report.Inconclusive && !slices.ContainsFunc(p.Report.Unmet(), otherDoubt):
		return thin
	}
	return unsafe
}

// weigh judges a probe, and gives the weightiest reason against it.
func weigh(r *lab.Report) (verdict report.Verdict, reason string) {
	unmet := r.Unmet()
	reasons := r.Unsustainable()
	// The words for a growing queue say more than that check's figures.
	if len(unmet) > 0 && unmet[0].Verdict == report.Fail && (unmet[0].Name != "keeps_up" || len(reasons) == 0) {
		return report.Fail, unmet[0].String()
	}
	if len(reasons) > 0 && !r.Ending.Behind {
		return report.Fail, reasons[0]
	}
	if len(unmet) > 0 {
		return report.Inconclusive, fmt.Sprintf("%v (%s)", unmet[0], unmet[0].Doubt)
	}
	if r.Verdict != report.Pass {
		return r.Verdict, "the run ended early: " + string(r.Ending.Reason)
	}
	return report.Pass, ""
}
