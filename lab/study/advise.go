package study

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Advice is what [Advise] found.
type Advice struct {
	Original *lab.Report // of the scenario as it was given
	Fixes    []Fix       // a few alternatives, the smallest first

	// Closest is the change that came nearest, if there is no fix and any helped.
	Closest *Fix

	Runs        int
	Interrupted bool // so there may be other fixes, or smaller ones
}

// A Fix is some settings that go together.
type Fix struct {
	Set    []string    `json:"set"`  // PATH=VALUE, as for --set, in this order
	Cost   string      `json:"cost"` // what it takes, and what it gives up
	Report *lab.Report `json:"-"`    // of the scenario with those settings
}

// Verdict is Pass if there is a fix or none is needed, and Fail if none was found.
// It is Inconclusive if the search was interrupted before it found one.
func (a *Advice) Verdict() report.Verdict {
	switch {
	case len(a.Fixes) > 0 || a.Original.Verdict == report.Pass:
		return report.Pass
	case a.Interrupted:
		return report.Inconclusive
	}
	return report.Fail
}

// Advise finds the smallest changes that make a failing scenario pass. It tries the
// settings of the subscribers that the failure points to, one at a time and then
// together, on the sim clock and on every core. The answer is the same on any machine.
//
// A fix passes on the scenario's seed and the next two, judged by the guarantees and
// limits of the scenario as given, and loses no more commands than that does, apart
// from poison. Load, service times, faults, limits and guarantees are never changed.
//
// onRun, if not nil, is told of each run as it ends, one at a time. When ctx ends, so
// does the search, with the fixes that it had proved.
func Advise(ctx context.Context, s lab.Scenario, onRun func(set []string, verdict report.Verdict), options ...lab.Option) (*Advice, error) {
	original, err := lab.Simulate(ctx, s, options...)
	if err != nil {
		return nil, err
	}
	advice := &Advice{Original: original, Runs: 1}
	if original.Verdict != report.Pass {
		a := &adviser{prover: newProver(s, original, onRun, options), levers: leversOf(s, original.Scenario)}
		plans, closest := a.search(ctx)
		for _, p := range plans {
			advice.Fixes = append(advice.Fixes, a.fix(ctx, p))
		}
		if len(plans) == 0 && shortfall(a.try(ctx, closest, 0).report) < shortfall(original) {
			advice.Closest = new(a.fix(ctx, a.trimClosest(ctx, closest)))
		}
		advice.Runs += a.runs
	}
	advice.Interrupted = ctx.Err() != nil
	return advice, nil
}

type adviser struct {
	*prover
	levers []*lever
}

// A plan is some levers, each moved to a value.
type plan []move

type move struct {
	*lever
	to float64
}

func (p plan) with(l *lever, to float64) plan { return append(slices.Clip(p), move{l, to}) }

func (p plan) at(i int, to float64) plan {
	p = slices.Clone(p)
	p[i].to = to
	return p
}

func (p plan) moves(l *lever) bool {
	return slices.ContainsFunc(p, func(m move) bool { return m.subject == l.subject })
}

const mostFixes = 3

// beam is how many of the plans that fell short are built on, for a second change, a
// third and a fourth.
var beam = []int{3, 1, 1}

// search returns the plans that are fixes, or else the one that came closest, if any helped.
func (a *adviser) search(ctx context.Context) (fixes []plan, closest plan) {
	nearer := func(p, q plan) int { return cmp.Compare(a.try(ctx, p, 0).distance, a.try(ctx, q, 0).distance) }
	bases := []plan{nil}
	for depth := 0; ctx.Err() == nil; depth++ {
		var short []plan
		for _, base := range bases {
			found, missed := a.extend(ctx, base)
			if len(found) > 0 {
				return a.smallest(ctx, found), nil
			}
			short = append(short, missed...)
		}
		if depth == 0 {
			if all := a.moreWorkersForAll(ctx); all != nil {
				// It may be far more than is needed, so pairs get their turn too.
				fixes = []plan{all}
			}
		}
		slices.SortStableFunc(short, nearer)
		if len(short) > 0 && nearer(short[0], closest) < 0 {
			closest = short[0]
		} else if depth > 0 {
			break
		}
		if depth == len(beam) || depth > 0 && fixes != nil {
			break
		}
		bases = short[:min(len(short), beam[depth])]
	}
	return a.smallest(ctx, fixes), closest
}

// extend adds each likely lever to a plan. It stops once it has enough fixes, after
// a number of levers that does not depend on the cores.
func (a *adviser) extend(ctx context.Context, base plan) (fixes, short []plan) {
	const together = 4
	likely := slices.DeleteFunc(likely(a.levers, a.try(ctx, base, 0).report), base.moves)
	for levers := range slices.Chunk(likely, together) {
		for _, p := range inParallel(levers, func(l *lever) plan { return a.climb(ctx, base, l) }) {
			if p != nil && a.holds(ctx, p) {
				fixes = append(fixes, p)
			} else if p != nil {
				short = append(short, p)
			}
		}
		if len(fixes) >= mostFixes || len(fixes) > 0 && len(base) > 0 {
			break
		}
	}
	return fixes, short
}

// climb moves a lever rung by rung. It returns the first plan that is a fix, or else
// the nearest that is allowed, if any is.
func (a *adviser) climb(ctx context.Context, base plan, l *lever) (best plan) {
	last := a.try(ctx, base, 0).distance
	for i := 0; i < len(l.rungs); i++ {
		p := base.with(l, l.rungs[i])
		t := a.try(ctx, p, 0)
		if a.holds(ctx, p) {
			return p
		}
		// Among equals the furthest is kept: it may be waiting for a second change.
		if t.allowed && (best == nil || t.distance <= a.try(ctx, best, 0).distance) {
			best = p
		}
		if l.steady && !t.passes && t.distance >= last {
			i = max(i, len(l.rungs)-2) // only the furthest can still make a difference
		}
		last = t.distance
	}
	return best
}

// moreWorkersForAll is for many subscribers that each fall short on their own.
func (a *adviser) moreWorkersForAll(ctx context.Context) plan {
	const most = 32
	troubled := suspects(a.original)
	if len(troubled) < 2 || len(troubled) > most {
		return nil
	}
	for rung := range growth {
		var p plan
		for _, l := range a.levers {
			if l.workers && slices.Contains(troubled, l.helps[0]) {
				p = p.with(l, l.rungs[rung])
			}
		}
		if a.holds(ctx, p) {
			return p
		}
	}
	return nil
}

// smallest trims each fix, and puts first those that change least and shed nothing.
func (a *adviser) smallest(ctx context.Context, fixes []plan) []plan {
	sheds := func(p plan) int64 { return min(1, max(0, shed(a.try(ctx, p, 0).report)-shed(a.original))) }
	fixes = inParallel(fixes, func(p plan) plan { return a.trim(ctx, p) })
	slices.SortStableFunc(fixes, func(p, q plan) int {
		return cmp.Or(cmp.Compare(len(p), len(q)), cmp.Compare(sheds(p), sheds(q)), len(p.settings())-len(q.settings()))
	})
	var distinct []plan
	for _, p := range fixes {
		adds := func(simpler plan) bool {
			return !slices.ContainsFunc(simpler.settings(), func(setting string) bool { return !slices.Contains(p.settings(), setting) })
		}
		if !slices.ContainsFunc(distinct, adds) {
			distinct = append(distinct, p)
		}
	}
	return distinct[:min(len(distinct), mostFixes)]
}

// trim drops the moves that a fix does not need, and takes the others back as far as it can.
func (a *adviser) trim(ctx context.Context, p plan) plan {
	holds := func(q plan) bool { return a.holds(ctx, q) }
	p = p.pruned(holds)
	for i := range p {
		// One seed is nearly always enough to find the value that three then prove.
		less := p.least(i, func(q plan) bool { return a.try(ctx, q, 0).passes })
		if !holds(less) {
			less = p.least(i, holds)
		}
		p = less
	}
	return p
}

// trimClosest takes back the moves that were made in the hope of a further one.
func (a *adviser) trimClosest(ctx context.Context, p plan) plan {
	reached := shortfall(a.try(ctx, p, 0).report)
	asClose := func(q plan) bool {
		t := a.try(ctx, q, 0)
		return t.allowed && shortfall(t.report) <= reached*1.01
	}
	p = p.pruned(asClose)
	for i := range p {
		p = p.least(i, asClose)
	}
	return p
}

// pruned drops each move without which a plan is still good.
func (p plan) pruned(good func(plan) bool) plan {
	for i := len(p) - 1; i >= 0 && len(p) > 1; i-- {
		if rest := slices.Delete(slices.Clone(p), i, i+1); good(rest) {
			p = rest
		}
	}
	return p
}

// least takes one move back to the first rung that is good, and a count to within a
// twentieth of where it stops being good.
func (p plan) least(i int, good func(plan) bool) plan {
	bad, enough := p[i].from, p[i].to
	for _, rung := range p[i].rungs {
		if rung == enough || good(p.at(i, rung)) {
			enough = rung
			break
		}
		bad = rung
	}
	for p[i].count && max(enough-bad, bad-enough) > max(1, enough/20) {
		middle := roundish((bad + enough) / 2)
		if middle == bad || middle == enough {
			break
		} else if good(p.at(i, middle)) {
			enough = middle
		} else {
			bad = middle
		}
	}
	return p.at(i, enough)
}

func (a *adviser) fix(ctx context.Context, p plan) Fix {
	r := a.asGiven(ctx, p)
	return Fix{Set: p.settings(), Cost: cost(p, a.original, r), Report: r}
}

func inParallel[T, U any](items []T, do func(T) U) []U {
	results := make([]U, len(items))
	var working sync.WaitGroup
	for i, item := range items {
		working.Go(func() { results[i] = do(item) })
	}
	working.Wait()
	return results
}
