package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Judge derives Verdict, Checks, Warnings, Recoveries, Fairness and Stages from
// the measurements and the resolved scenario, replacing what was there. The same
// measurements give the same judgement on any machine.
func (r *Report) Judge() {
	r.keepAllowances()
	v := newView(r)
	r.Recoveries = v.recoveries()
	r.Fairness = v.fairness()
	r.Stages = v.stages()
	r.Warnings = v.warnings()
	r.Checks = v.checks()
	r.Verdict, r.Checksum = verdictOf(r.Checks), checksumOf(r.Checks)
}

func verdictOf(checks []Check) Verdict {
	if len(checks) == 0 {
		return Inconclusive // a run that proved nothing has not passed
	}
	return slices.MaxFunc(checks, bySeverity).Verdict
}

func (v *view) checks() []Check {
	checks := []Check{}
	add := func(name string, findings []Check) {
		for i, c := range findings {
			if c.Verdict == Fail && v.Ending.Behind {
				findings[i] = c.doubted(LabLate, "the lab itself had fallen behind its clock")
			}
		}
		if len(findings) > 0 {
			checks = append(checks, v.withCause(worst(name, findings)))
		}
	}
	v.ledgerChecks(add)
	add("work_done", v.workDone())
	add("backlog", v.backlog())
	add("keeps_up", v.keepsUp())
	if refused := v.refusedLoad(); refused != nil {
		add("offered_load", refused)
	} else if v.Scenario.Report != scenario.Brief {
		add("offered_load", v.offeredLoad())
		add("healthy_isolation", v.isolation())
		add("controlled_age", v.controlledAge())
		add("controlled_staleness", v.controlledStaleness())
		add("recovery", v.recovery())
		add("memory_return", v.memoryReturn())
		add("stability", v.stability())
	}
	add("progress", v.progress())
	add("workers", v.workers())
	v.programChecks(add)
	add("memory_limit", v.memoryLimit())
	add("interrupted", v.interruption())
	for _, s := range append([]span{v.whole}, v.phases...) {
		v.expectations(s, add)
	}
	return checks
}

// ledgerChecks adds the checks that only count what the ledger found.
func (v *view) ledgerChecks(add func(name string, findings []Check)) {
	add("conservation", v.conservation())
	add("durable_safety", v.durableSafety())
	add("final_state", v.finalState())
	add("order", v.breach(v.handledBy(v.keepsOrder), OutOfOrder, SharedPartition))
	add("no_duplicates", v.breach(v.handledBy(v.forbidsRepeats), RepeatedEffect))
	add("effects_once", v.breach(list.Sum(v.Conservation, func(a Account) int64 { return a.Effects }) > 0, DoubleEffect))
	add("integrity", v.breach(v.handled() && v.outsideBus(), Corrupted, NotOwed))
}

// worst makes one check of its findings, each a Check of one subscriber or phase.
func worst(name string, findings []Check) Check {
	check := slices.MaxFunc(findings, func(a, b Check) int {
		return cmp.Or(bySeverity(a, b), cmp.Compare(a.strain(), b.strain()))
	})
	var others []string
	for _, c := range findings {
		if c.Verdict == Fail {
			check.implicate(c.Subscribers...)
		}
		if c.Verdict == Fail && c.about != nil && c.about != check.about {
			others = append(others, c.about.span.where(c.about.who()))
		}
	}
	if check.Name = name; len(others) > 0 {
		check.Detail += "; " + layout.Some(others, 2*few, ", ") + " failed too"
	}
	return check
}

// of says whom a finding is about. An empty name is the publisher.
func (c Check) of(s span, subscriber string) Check {
	return c.concerning(subject{span: s, subscriber: subscriber})
}

func (c Check) concerning(s subject) Check {
	if c.Verdict == Fail {
		c.about = new(s)
		c.implicate(s.subscriber)
	}
	return c
}

func bySeverity(a, b Check) int { return a.Verdict.severity() - b.Verdict.severity() }

// strain orders findings by how near to their limits, or how far past, they are.
func (c Check) strain() float64 {
	ratio := (c.Observed + 1) / (c.Limit + 1)
	if c.AtLeast {
		return -ratio
	}
	return ratio
}

// atMost is a finding that passes at or under its limit.
func atMost[N ~int64 | ~float64](observed, limit N, unit, detail string) Check {
	c := Check{Verdict: Pass, Observed: float64(observed), Limit: float64(limit), Unit: unit, Detail: detail}
	if observed > limit {
		c.Verdict = Fail
	}
	return c
}

// reads is atMost for a figure that stands in the report.
func reads[N ~int64 | ~float64](figure *Reading, observed, limit N, unit string) Check {
	c := atMost(observed, limit, unit, figure.String())
	c.Reading = figure
	return c
}

// doubted makes a finding inconclusive. The first doubt stands.
func (c Check) doubted(doubt Doubt, why string) Check {
	if c.Verdict != Inconclusive {
		c.Verdict, c.Doubt, c.Detail = Inconclusive, doubt, join(c.Detail, why)
	}
	return c
}

// minSamples is the fewest from which a 99th percentile says anything.
const minSamples = 100

func (c Check) restingOn(samples int64) Check {
	if samples < minSamples {
		return c.doubted(FewSamples, fmt.Sprintf("only %s, and it takes %d", counted(samples, "samples"), minSamples))
	}
	return c
}

// despite doubts a miss that is no greater than the lab's own lateness.
func (c Check) despite(lateness Millis) Check {
	if c.Verdict == Fail && c.Observed-float64(lateness) <= c.Limit {
		return c.lateBy(lateness)
	}
	return c
}

// despiteLateness doubts a count of a subscriber's events that misses by no more than came
// due while the lab was late. They look like a queue, and then arrive as a burst.
func (v *view) despiteLateness(c Check, s span, subscriber string) Check {
	for _, p := range v.phases {
		late := p.OwnLateness.Max
		// That is the worse of two delays, in publishing and in handing over, and an event may have met both.
		bunched := p.Rate(p.Owed(subscriber)) * 2 * late.Duration().Seconds()
		if c.Verdict == Fail && (s.whole || s.Name == p.Name) && late > maxLag && c.Observed-bunched <= c.Limit {
			return c.lateBy(late)
		}
	}
	return c
}

func (c Check) lateBy(lateness Millis) Check {
	return c.doubted(LabLate, "the lab itself ran "+ms(lateness)+" late, which explains the miss")
}

// over gathers findings from spans. A miss in part of a span stands, but a pass
// needs all of every span.
func over(spans []span, judge func(span) []Check) []Check {
	var findings []Check
	for _, s := range spans {
		if s.began {
			findings = append(findings, judge(s)...)
		}
	}
	if cut, ok := list.Find(spans, func(s span) bool { return s.cut }); ok {
		for i, c := range findings {
			if c.Verdict == Pass {
				findings[i] = c.doubted(CutShort, "it stopped before the end of "+cut.label())
			}
		}
	}
	return findings
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
