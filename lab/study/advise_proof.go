package study

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// An adviser runs plans under one load, each once for a seed, in search of those that are fixes.
type adviser struct {
	*runner
	levers levers
	load   func(*lab.Scenario) // changes a resolved scenario's load
	trials sync.Map            // from trialKey to func() trial
}

// under returns an adviser for a further change to the load.
func (a *adviser) under(change func(*lab.Scenario)) *adviser {
	return &adviser{runner: a.runner, levers: a.levers, load: func(s *lab.Scenario) {
		a.load(s)
		change(s)
	}}
}

type trialKey struct {
	settings string
	seed     uint64 // past the scenario's
	hasty    bool   // it ends once it has failed
}

// A trial is one run of a plan.
type trial struct {
	report  *lab.Report // nil if the run did not reach its end
	err     error       // why it could not begin, if that is so
	allowed bool        // it ran, and lost no command that it may not
	passes  bool

	// Of one that does not pass.
	distance float64            // from a pass
	suspects []string           // declared subscribers
	need     map[string]float64 // for each, the workers that arithmetic asks for in all
}

// holds reports whether a plan is a fix.
func (a *adviser) holds(ctx context.Context, changes plan) bool {
	return a.passes(ctx, changes, 0) && !a.capacityDilutes(ctx, changes) &&
		!slices.Contains(inParallel([]uint64{1, 2}, func(seed uint64) bool { return a.passes(ctx, changes, seed) }), false)
}

func (a *adviser) passes(ctx context.Context, changes plan, seed uint64) bool {
	return a.try(ctx, changes, seed, len(changes) > 0).passes
}

// measure runs a plan to its end, even if it fails.
func (a *adviser) measure(ctx context.Context, changes plan) trial {
	if len(changes) > 0 {
		if t := a.try(ctx, changes, 0, true); t.report != nil || t.err != nil {
			return t
		}
	}
	return a.try(ctx, changes, 0, false)
}

func (a *adviser) try(ctx context.Context, changes plan, seed uint64, hasty bool) trial {
	result, _ := a.trials.LoadOrStore(trialKey{strings.Join(changes.settings(), "\n"), seed, hasty}, sync.OnceValue(func() trial {
		var r, unchanged *lab.Report
		if hasty {
			unchanged = a.measure(ctx, nil).report
		}
		s, err := a.scenario(ctx, changes, seed)
		if err == nil {
			r, err = a.run(ctx, s, changes, unchanged)
		}
		if r == nil {
			return trial{err: err, distance: math.Inf(1)}
		}
		return a.weigh(ctx, changes, seed, r)
	}))
	return result.(func() trial)()
}

func (a *adviser) scenario(ctx context.Context, changes plan, seed uint64) (lab.Scenario, error) {
	s := a.given
	if err := ctx.Err(); err != nil {
		return s, err
	}
	for _, setting := range changes.settings() {
		path, value, _ := strings.Cut(setting, "=")
		if err := s.Set(path, value); err != nil {
			return s, err
		}
	}
	s, err := s.Resolve()
	if err != nil {
		return s, err
	}
	// Some defaults follow the settings: a second worker in a stage excuses disorder after it.
	was := a.original.Scenario
	for i, sub := range was.Subscribers {
		if promised := was.GuaranteeOf(sub); s.GuaranteeOf(s.Subscribers[i]) != promised {
			s.Subscribers[i].Guarantee = promised
		}
	}
	if pressesHarder(was, s) {
		return s, errors.New("it presses harder on a resource that slows down")
	}
	s.Seed = new(*was.Seed + seed)
	a.load(&s)
	return s, nil
}

// pressesHarder reports whether a change takes a resource further past the end of a slowdown
// that was still costing it throughput. The model holds the curve level there, which no real one is.
func pressesHarder(was, now lab.Scenario) bool {
	for i, r := range was.Resources {
		points := slices.Sorted(maps.Keys(r.Slowdown))
		if len(points) == 0 {
			continue
		}
		throughput := func(held int) float64 { return float64(held) / r.Slowdown[held] }
		last := points[len(points)-1]
		collapses := len(points) > 1 && throughput(last) < throughput(points[len(points)-2])
		if collapses && mostHeld(now, now.Resources[i]) > max(last, mostHeld(was, r)) {
			return true
		}
	}
	return false
}

// mostHeld is how many handlings may use a resource at once.
func mostHeld(s lab.Scenario, r scenario.Resource) (n int) {
	for _, m := range s.Members() {
		members := max(1, m.Members)
		if m.Autoscale != nil {
			members = m.Autoscale.Max
		}
		if m.Uses == r.Name {
			n += members * m.Workers
		}
	}
	if r.Slots > 0 {
		return min(n, r.Slots)
	}
	return n
}

func (a *adviser) weigh(ctx context.Context, changes plan, seed uint64, r *lab.Report) trial {
	verdict, _ := weigh(r)
	t := trial{report: r, allowed: true, passes: verdict == report.Pass, distance: distance(r)}
	if len(changes) > 0 {
		before := a.measure(ctx, nil).report
		if t.allowed = before != nil && a.keepsCommands(ctx, r, seed); !t.allowed {
			t.distance = math.Inf(1)
		}
		t.passes = t.passes && t.allowed && !dodges(before, r) && !lucky(before, r) && !dilutes(before, r)
	}
	if seed == 0 && !t.passes {
		t.suspects = suspects(r)
		t.need = workersNeeded(r, t.suspects)
	}
	if len(changes) > 0 && (seed != 0 || a.measure(ctx, nil).report != a.original) {
		r.Windows = nil // hundreds of trials are kept, and these are never shown
	}
	return t
}

// fix describes a plan that has been measured.
func (a *adviser) fix(ctx context.Context, changes plan) Fix {
	r := a.measure(ctx, changes).report
	return Fix{Set: changes.settings(), Cost: cost(changes, a.original, r), Report: r}
}

// keepsCommands reports whether a run turned away, destroyed and gave up on no more
// commands than the unchanged scenario does. Poison can never be completed.
func (a *adviser) keepsCommands(ctx context.Context, r *lab.Report, seed uint64) bool {
	for _, m := range r.Scenario.Members() {
		now := lostCommands(r, m)
		if now == (report.Outcomes{}) {
			continue
		}
		unchanged := a.try(ctx, nil, seed, false).report
		if unchanged == nil {
			return false
		}
		was := lostCommands(unchanged, m)
		if now.Rejected > was.Rejected || now.Dropped > was.Dropped || now.Failed > was.Failed {
			return false
		}
	}
	return true
}

func lostCommands(r *lab.Report, m scenario.Copy) (lost report.Outcomes) {
	for _, class := range r.Scenario.Classes {
		if class.Kind == scenario.Command {
			part := r.Total.Subscribers[m.Name].Classes[class.Name]
			lost.Rejected += part.Rejected
			lost.Dropped += part.Dropped + part.Unaccounted
			lost.Failed += part.Failed
		}
	}
	lost.Failed = max(0, lost.Failed-poison(m.Subscriber))
	return lost
}

func poison(sub scenario.Subscriber) int64 {
	return list.Sum(sub.Faults, func(f scenario.Fault) int64 { return int64(f.Poison) })
}

// isOneOf reports whether a check has one of some names. An expectation goes by "expect" and by its limit.
func isOneOf(c report.Check, names ...string) bool {
	if _, limit, _ := c.Expectation(); limit != "" {
		return slices.Contains(names, "expect") || slices.Contains(names, limit)
	}
	return slices.Contains(names, c.Name)
}

// dodges reports whether a run passes by leaving a limit with nothing to judge.
func dodges(original, r *lab.Report) bool {
	return slices.ContainsFunc(original.Unmet(), func(c report.Check) bool {
		_, judged := r.Check(c.Name)
		return !judged && isOneOf(c, "expect", "healthy_isolation", "controlled_age", "controlled_staleness", "recovery")
	})
}

// lucky reports whether a crash that destroyed commands has only happened to find none.
func lucky(original, r *lab.Report) bool {
	safety, _ := original.Check("durable_safety")
	return slices.ContainsFunc(r.Scenario.Members(), func(m scenario.Copy) bool {
		crashed := slices.ContainsFunc(safety.Causes, sameAs(report.Cause{Kind: report.CauseCrash, Culprit: m.Name}))
		return crashed && slices.ContainsFunc(r.Scenario.Classes, func(c scenario.Class) bool {
			kept := m.Policy[c.Name].Use == scenario.Durable || m.Consume != nil && m.Consume.Ack == scenario.AckAfter
			return c.Kind == scenario.Command && r.Scenario.Receives(m.Subscriber, c) && !kept
		})
	})
}

// dilutes reports whether events still wait past a limit on p99 nearly as long as before,
// and are only too few for it to see.
func dilutes(original, r *lab.Report) bool {
	return slices.ContainsFunc(original.Unmet(), func(c report.Check) bool {
		return isOneOf(c, "healthy_isolation", "age_p99") && c.Unit == "ms" && slices.ContainsFunc(c.Subscribers, func(name string) bool {
			before, now := original.Total.Subscribers[name], r.Total.Subscribers[name]
			// If the p99 of all its events is past the limit too, that limit was on some of them alone.
			hidden := float64(now.AgeStart.P99) <= c.Limit && float64(now.AgeStart.Max) > c.Limit
			return hidden && now.AgeStart.Max > 0.75*before.AgeStart.Max
		})
	})
}

// capacityDilutes is the same of what a plan buys, on top of what its configuration has cured.
func (a *adviser) capacityDilutes(ctx context.Context, changes plan) bool {
	free := changes.buyingNothing()
	if len(free) == len(changes) {
		return false
	}
	configured, bought := a.measure(ctx, free).report, a.measure(ctx, changes).report
	return configured != nil && bought != nil && dilutes(configured, bought)
}

// shortfall is one for each unmet check, and more the further it is past its limit.
func shortfall(r *lab.Report) float64 {
	return list.Sum(r.Unmet(), func(c report.Check) float64 { return 1 + math.Log1p(math.Abs(c.Observed-c.Limit)/(c.Limit+1)) })
}

// distance adds ages and losses to the shortfall, since a check gives only its worst case.
func distance(r *lab.Report) float64 {
	d := shortfall(r)
	for _, m := range r.Scenario.Members() {
		stats := r.Total.Subscribers[m.Name]
		d += math.Log1p(float64(stats.AgeEnd.P99)+float64(stats.Dropped+stats.Pending)) / 20 / float64(max(1, m.Count))
	}
	return math.Round(d*50) / 50 // so that noise does not count as progress
}
