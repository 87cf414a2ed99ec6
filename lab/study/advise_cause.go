package study

import (
	"cmp"
	"context"
	"slices"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// likely picks the levers that might help a plan, those of the chief suspect first. Those
// that answer a cause are set apart; with no cause known, all do.
func (a *adviser) likely(ctx context.Context, base plan) (answering, others []*lever) {
	const most = 4
	t := a.measure(ctx, base)
	if t.report == nil {
		return nil, nil
	}
	causes := causesOf(t.report)
	for _, name := range t.suspects[:min(len(t.suspects), most)] {
		for _, l := range a.levers {
			switch {
			case !slices.Contains(l.helps, name) || base.moves(l) || l.when != nil && !l.when(t.report):
			case slices.Contains(answering, l) || slices.Contains(others, l):
			case len(causes) == 0 || slices.ContainsFunc(causes, func(c report.Cause) bool { return slices.Contains(l.answers, c.Kind) }):
				answering = append(answering, l)
			default:
				others = append(others, l)
			}
		}
	}
	return answering, others
}

// causesOf lists the causes of every unmet check, each kind once for a culprit.
func causesOf(runs ...*lab.Report) (causes []report.Cause) {
	for _, r := range runs {
		for _, check := range r.Unmet() {
			for _, c := range check.Causes {
				if !slices.ContainsFunc(causes, sameAs(c)) {
					causes = append(causes, c)
				}
			}
		}
	}
	return causes
}

func sameAs(c report.Cause) func(report.Cause) bool {
	return func(other report.Cause) bool { return other.Kind == c.Kind && other.Culprit == c.Culprit }
}

func has(r *lab.Report, c report.Cause) bool { return slices.ContainsFunc(causesOf(r), sameAs(c)) }

// suspects lists the declared subscribers that a failure may be due to: those that an
// unmet check blames, those for which it failed, and those at which events waited, if they
// can affect one of the others.
func suspects(r *lab.Report) []string {
	blames := map[string]int{}
	for _, c := range r.Unmet() {
		for _, name := range c.Subscribers {
			blames[name] = 1
		}
	}
	for _, c := range causesOf(r) {
		blames[c.Culprit] = 2
	}
	blame := func(m scenario.Copy) int { return max(blames[m.Name], blames[m.Group]) }
	age := func(m scenario.Copy) report.Millis { return r.Total.Subscribers[m.Name].AgeEnd.Max }
	all := r.Scenario.Members()
	slices.SortStableFunc(all, func(a, b scenario.Copy) int { return cmp.Or(blame(b)-blame(a), cmp.Compare(age(b), age(a))) })
	suspected := list.Filter(all, func(m scenario.Copy) bool {
		stats := r.Total.Subscribers[m.Name]
		waited := stats.QueueMax > 1 || stats.SlotsHeld > 0 || stats.Completed < stats.Sum()
		return blame(m) > 0 || waited && (blame(all[0]) == 0 || affectsOthers(r.Scenario, m.Subscriber))
	})
	return list.Unique(list.Map(suspected, func(m scenario.Copy) string { return m.Group }))
}

func affectsOthers(s lab.Scenario, sub scenario.Subscriber) bool {
	holdsSenders := sub.Buffer != nil && (sub.Buffer.OnFull == scenario.Block || sub.Buffer.Wait > 0) || sub.Bound != nil && sub.Bound.WhenFull == scenario.Wait
	return holdsSenders || sub.Uses != "" || slices.ContainsFunc(s.Classes, func(c scenario.Class) bool { return c.From == sub.Name || c.Resend != nil })
}

// ofDesign are the causes that lie in the keys, the handler or the faults, which advice never changes.
var ofDesign = []report.CauseKind{report.CauseHotKey, report.CauseKeys, report.CauseSlowClass, report.CauseSlowHandler, report.CauseFailures, report.CauseStall}

// incurable returns the causes of design that the closest plan still has.
func (a *adviser) incurable(ctx context.Context, closest plan) []report.Cause {
	original, left := a.measure(ctx, nil).report, a.measure(ctx, closest).report
	if left == nil {
		return nil
	}
	curable := func(c report.Cause) bool {
		quota := func(r scenario.Resource) bool { return r.Name == c.Subject && r.Slots == 0 } // it has only a rate, which is no lever
		return !slices.Contains(ofDesign, c.Kind) && (c.Kind != report.CauseResource || !slices.ContainsFunc(left.Scenario.Resources, quota))
	}
	// The original comes first, so that a cause is given in the figures that the user has seen.
	return slices.DeleteFunc(causesOf(original, left), func(c report.Cause) bool { return curable(c) || !has(left, c) })
}

// worthwhile takes the closest plan back to what does it good. It returns nil if that is
// nothing, or if all that ever was wrong is a matter of design.
func (a *adviser) worthwhile(ctx context.Context, p plan, design []report.Cause) plan {
	if a.capacityDilutes(ctx, p) {
		p = p.buyingNothing()
	}
	original, closest := a.measure(ctx, nil).report, a.measure(ctx, p).report
	curable := func(c report.Cause) bool { return !slices.ContainsFunc(design, sameAs(c)) }
	if closest == nil || shortfall(closest) >= shortfall(original) || len(design) > 0 && !slices.ContainsFunc(causesOf(original), curable) {
		return nil
	}
	asClose := func(q plan) bool {
		t := a.measure(ctx, q)
		return t.allowed && shortfall(t.report) <= shortfall(closest)*1.01
	}
	p = p.pruned(asClose)
	for i, m := range p {
		rungs := append(slices.Clip(m.before()), m.to)
		if first := m.first(rungs, 0, func(to float64) bool { return asClose(p.at(i, to)) }); first < len(rungs) {
			p = p.at(i, rungs[first])
		}
	}
	return p
}
