package study

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/pressurelab/pressurelab/lab/internal/list"
)

const mostFixes = 3

// beam is how many of the plans that fell short are built on, for a second change, a
// third and a fourth.
var beam = []int{3, 1, 1}

// search returns the plans that are fixes, or else the one that came closest, if any helped.
func (a *adviser) search(ctx context.Context) (fixes []plan, closest plan) {
	bases := []plan{nil}
	for depth := 0; len(bases) > 0 && ctx.Err() == nil; depth++ {
		var short []plan
		for _, base := range bases {
			answering, others := a.likely(ctx, base)
			found := a.extend(ctx, base, answering)
			if len(found) > 0 && depth == 0 {
				found = append(found, a.withLessCapacity(ctx, answering, found)...)
			}
			if len(found) == 0 && depth == 0 {
				found = a.moreForAll(ctx)
			}
			if len(found) == 0 {
				found = a.extend(ctx, base, others)
			}
			if fixes = append(fixes, found...); len(fixes) == 0 {
				short = append(short, a.nearest(ctx, base, append(answering, others...))...)
			} else if slices.ContainsFunc(fixes, func(p plan) bool { return p.tier() < concurrency }) {
				break // or else another base may do without a rewrite
			}
		}
		if len(fixes) > 0 {
			return a.smallest(ctx, fixes), nil
		}
		slices.SortStableFunc(short, a.nearer(ctx))
		if len(short) > 0 && a.nearer(ctx)(short[0], closest) < 0 {
			closest = short[0]
		} else if depth > 0 {
			break
		}
		if depth == len(beam) {
			break
		}
		bases = short[:min(len(short), beam[depth])]
	}
	return nil, closest
}

func (a *adviser) nearer(ctx context.Context) func(p, q plan) int {
	return func(p, q plan) int { return cmp.Compare(a.measure(ctx, p).distance, a.measure(ctx, q).distance) }
}

// extend adds to a plan the least move of each lever that makes it a fix. It stops once it has enough,
// after a number of levers that does not depend on the cores.
func (a *adviser) extend(ctx context.Context, base plan, levers []*lever) (fixes []plan) {
	const together = 4
	for some := range slices.Chunk(levers, together) {
		fixes = append(fixes, plansFor(some, func(l *lever) plan {
			rungs, guess := l.reach(a.measure(ctx, base))
			return a.least(ctx, base.with(l, 0), len(base), rungs, guess)
		})...)
		if len(fixes) >= mostFixes {
			break
		}
	}
	return fixes
}

// least gives one move of a plan the first of some rungs at which the plan is a fix, or returns nil.
func (a *adviser) least(ctx context.Context, p plan, i int, rungs []float64, guess int) plan {
	// One seed is nearly always enough to find the value that three then prove.
	first := p[i].first(rungs, guess, func(to float64) bool { return a.passes(ctx, p.at(i, to), 0) })
	rungs = rungs[first:]
	if first = p[i].first(rungs, 0, func(to float64) bool { return a.holds(ctx, p.at(i, to)) }); first == len(rungs) {
		return nil
	}
	return p.at(i, rungs[first])
}

// first returns the index of the first good rung, or their number. Where further is never
// worse, it takes ever longer strides from a guess, and then halves the last stride.
func (l *lever) first(rungs []float64, guess int, good func(float64) bool) int {
	if !l.steady {
		if i := slices.IndexFunc(rungs, good); i >= 0 {
			return i
		}
		return len(rungs)
	}
	bad, enough := -1, len(rungs)
	for at, stride := guess, 1; at > bad && at < enough; stride *= 3 {
		if good(rungs[at]) {
			enough, at = at, max(at-stride, 0)
		} else {
			bad, at = at, min(at+stride, len(rungs)-1)
		}
	}
	return bad + 1 + sort.Search(enough-bad-1, func(i int) bool { return good(rungs[bad+1+i]) })
}

// nearest moves each lever to where it does most good, though that is not enough.
func (a *adviser) nearest(ctx context.Context, base plan, levers []*lever) []plan {
	return plansFor(levers, func(l *lever) (best plan) {
		rungs, guess := l.reach(a.measure(ctx, base))
		if l.steady {
			rungs = []float64{rungs[guess], rungs[len(rungs)-1]}
		}
		// Among equals the furthest is kept: it may be waiting for a second change.
		for _, to := range rungs {
			if p := base.with(l, to); a.measure(ctx, p).allowed && (best == nil || a.nearer(ctx)(p, best) <= 0) {
				best = p
			}
		}
		return best
	})
}

// withLessCapacity is for when only more capacity is a fix by itself. A change of
// configuration that answers a cause may still save some of it.
func (a *adviser) withLessCapacity(ctx context.Context, answering []*lever, fixes []plan) []plan {
	best := slices.MinFunc(fixes, func(p, q plan) int { return cmp.Compare(p.tier(), q.tier()) })
	if best.tier() == configuration {
		return nil
	}
	helpful := a.nearest(ctx, nil, list.Filter(answering, func(l *lever) bool { return l.tier == configuration }))
	helpful = slices.DeleteFunc(helpful, func(p plan) bool { return a.nearer(ctx)(p, nil) >= 0 })
	slices.SortStableFunc(helpful, a.nearer(ctx))
	return plansFor(helpful[:min(len(helpful), mostFixes-1)], func(base plan) plan {
		for _, capacity := range fixes {
			if less := capacity[0].before(); !base.moves(capacity[0].lever) {
				if p := a.least(ctx, append(slices.Clip(base), capacity[0]), 1, less, max(0, len(less)-1)); p != nil {
					return p
				}
			}
		}
		return nil
	})
}

// moreForAll is for many subscribers that each fall short on their own.
func (a *adviser) moreForAll(ctx context.Context) []plan {
	const most = 32
	unchanged := a.measure(ctx, nil)
	if len(unchanged.suspects) < 2 || len(unchanged.suspects) > most {
		return nil
	}
	for _, beyond := range []int{0, 1, 4, 16, 64} {
		var p plan
		for _, l := range a.levers {
			helped := func(m move) bool { return m.helps[0] == l.helps[0] }
			if l.need != nil && slices.Contains(unchanged.suspects, l.helps[0]) && !slices.ContainsFunc(p, helped) {
				rungs, guess := l.reach(unchanged)
				p = p.with(l, rungs[min(guess+beyond, len(rungs)-1)])
			}
		}
		if len(p) > 1 && a.holds(ctx, p) {
			return []plan{p}
		}
	}
	return nil
}

// smallest trims each fix, and puts first those that ask least: by tier, then those that
// shed nothing, then the shorter. Each tier that has a fix keeps one.
func (a *adviser) smallest(ctx context.Context, fixes []plan) []plan {
	sheds := func(p plan) int64 {
		return min(1, max(0, shed(a.measure(ctx, p).report)-shed(a.measure(ctx, nil).report)))
	}
	fixes = inParallel(fixes, func(p plan) plan { return a.trim(ctx, p) })
	slices.SortStableFunc(fixes, func(p, q plan) int {
		return cmp.Or(cmp.Compare(p.tier(), q.tier()), cmp.Compare(sheds(p), sheds(q)), cmp.Compare(p.growth(), q.growth()), len(p.settings())-len(q.settings()))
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
	for i := len(distinct) - 1; len(distinct) > mostFixes; i-- {
		if distinct[i].tier() == distinct[i-1].tier() {
			distinct = slices.Delete(distinct, i, i+1)
		}
	}
	return distinct
}

// trim drops the moves that a fix does not need, takes the others back as far as it can,
// and then gives each timeout and rate limit its margin.
func (a *adviser) trim(ctx context.Context, p plan) plan {
	p = p.pruned(func(q plan) bool { return a.holds(ctx, q) })
	for i := range p {
		p = a.companionAlone(ctx, p, i)
	}
	for i := 0; i < len(p) && len(p) > 1; i++ {
		rungs, guess := p[i].reach(a.measure(ctx, nil))
		rungs = rungs[:min(len(rungs), len(p[i].before()))]
		if less := a.least(ctx, p, i, rungs, min(guess, max(0, len(rungs)-1))); less != nil {
			p = less
		}
	}
	for i, m := range p {
		if safer := p.at(i, m.margin*m.to); m.margin > 0 && a.holds(ctx, safer) {
			p = safer
		}
	}
	return p
}

// companionAlone replaces one move of a fix with a lever that it took along, if that did all the good.
func (a *adviser) companionAlone(ctx context.Context, p plan, i int) plan {
	for _, l := range p[i].companions {
		alone := slices.Clone(p)
		alone[i].lever = l
		if p[i].to <= l.from || !a.holds(ctx, alone) {
			continue
		}
		rungs := list.Filter(l.rungs, func(to float64) bool { return to < p[i].to })
		if less := a.least(ctx, alone, i, rungs, 0); less != nil {
			return less
		}
		return alone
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

// plansFor makes a plan of each item, in parallel, and leaves out those that are nil.
func plansFor[T any](items []T, do func(T) plan) []plan {
	return slices.DeleteFunc(inParallel(items, do), func(p plan) bool { return p == nil })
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
