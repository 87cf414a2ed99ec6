package study

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Advice is what [Advise] found.
type Advice struct {
	Original *lab.Report `json:"-"` // of the scenario as it was given

	// Objection is why the scenario needs a fix although its run passed, if it does.
	Objection string `json:"-"`

	// Fixes are a few alternatives: changes of configuration, then more machines, then more workers.
	Fixes []Fix `json:"fixes"`

	// If there is no fix, Design holds the causes that no setting can cure, and Closest
	// is the change that came nearest, if any is worth making.
	Design  []report.Cause `json:"design,omitempty"`
	Closest *Fix           `json:"closest,omitempty"`

	// From and Until are the part of a long run on which the fixes were tried with
	// other seeds. They are zero if that was all of it.
	From, Until time.Duration `json:"-"`

	Runs        int  `json:"runs"`
	Interrupted bool `json:"interrupted,omitempty"` // so there may be other fixes, or smaller ones
}

// A Fix is some settings that go together.
type Fix struct {
	Set    []string    `json:"set"`  // PATH=VALUE, as for --set, in this order
	Cost   string      `json:"cost"` // what it takes, and what it gives up
	Report *lab.Report `json:"-"`    // of the scenario with those settings
}

func (a *Advice) needless() bool { return a.Original.Verdict == report.Pass && a.Objection == "" }

// Verdict is Pass if there is a fix or none is needed, and Fail if none was found.
// It is Inconclusive if the search was interrupted before it found one.
func (a *Advice) Verdict() report.Verdict {
	switch {
	case len(a.Fixes) > 0 || a.needless() && !a.Interrupted:
		return report.Pass
	case a.Interrupted:
		return report.Inconclusive
	}
	return report.Fail
}

// Advise finds the smallest changes that make a failing scenario pass. It tries the
// settings that answer the causes of the failure, one at a time and then together, on
// the sim clock and on every core. The answer is the same on any machine.
//
// A fix is safe as a [Probe] is, on the scenario's seed and the next two, judged by the
// guarantees and limits of the scenario as given. It loses no more commands than that does,
// apart from poison, and does not merely make late events too few for a p99 to see.
// Load, service times, faults, limits and guarantees are never changed, but how a deploy is made may be.
//
// onRun, if not nil, is told of each run as it ends, one at a time. When ctx ends, so
// does the search, with the fixes that it had proved.
func Advise(ctx context.Context, s lab.Scenario, onRun func(set []string, verdict report.Verdict), options ...lab.Option) (*Advice, error) {
	return Terms{}.Advise(ctx, s, onRun, options...)
}

// Terms are what more is asked of a fix.
type Terms struct {
	Keep     []string // the paths, as for --set, of settings or sections that may not change
	Headroom float64  // it must also hold under this much more load; 0.2 is 20%
}

// Advise is [Advise] on these terms.
func (terms Terms) Advise(ctx context.Context, s lab.Scenario, onRun func(set []string, verdict report.Verdict), options ...lab.Option) (*Advice, error) {
	kept, err := terms.check(s)
	if err != nil {
		return nil, err
	}
	original, err := lab.Simulate(ctx, s, options...)
	if err != nil {
		return nil, err
	}
	runner := &runner{given: s, original: original, options: options, onRun: onRun, cores: make(chan struct{}, runtime.GOMAXPROCS(0))}
	given := &adviser{runner: runner, levers: leversOf(s, original.Scenario).sparing(s, kept), load: func(*lab.Scenario) {}}
	given.trials.Store(trialKey{}, sync.OnceValue(func() trial { return given.weigh(ctx, nil, 0, original) }))
	whole := given
	if terms.Headroom > 0 {
		whole = given.under(func(s *lab.Scenario) { heavier(s, 1+terms.Headroom) })
	}

	advice := &Advice{Original: original, Fixes: []Fix{}}
	switch unchanged := whole.measure(ctx, nil); {
	case ctx.Err() != nil:
	case unchanged.report == nil:
		return nil, fmt.Errorf("with %.4g%% more load: %w", 100*terms.Headroom, unchanged.err)
	case !unchanged.passes || !given.measure(ctx, nil).passes:
		if original.Verdict == report.Pass {
			_, own := weigh(original)
			_, loaded := weigh(unchanged.report)
			advice.Objection = cmp.Or(own, fmt.Sprintf("with %.4g%% more load, %s", 100*terms.Headroom, loaded))
		}
		advice.seek(ctx, given, whole)
	}
	advice.Runs, advice.Interrupted = 1+runner.runs, ctx.Err() != nil
	return advice, nil
}

// check returns the kept paths in their canonical form.
func (terms Terms) check(s lab.Scenario) (kept []string, err error) {
	if !(terms.Headroom >= 0 && terms.Headroom <= 10) {
		return nil, fmt.Errorf("the headroom is %v%%, and must be from 0%% to 1000%%", 100*terms.Headroom)
	}
	for _, path := range terms.Keep {
		canonical, err := s.Canonical(path)
		if err != nil {
			return nil, fmt.Errorf("cannot keep %w", err)
		}
		kept = append(kept, canonical)
	}
	return kept, nil
}

// seek fills in the fixes. They must pass under the load of whole, which may be more than was given.
func (a *Advice) seek(ctx context.Context, given, whole *adviser) {
	proved := func(plans []plan) []plan {
		return plansFor(plans, func(p plan) plan {
			if whole.passes(ctx, p, 0) && given.passes(ctx, p, 0) {
				return p
			}
			return nil
		})
	}
	searcher, from, until := whole.excerpt(ctx)
	found, closest := searcher.search(ctx)
	plans := proved(found)
	if len(plans) > 0 {
		a.From, a.Until = from, until
	} else if searcher != whole && (len(found) > 0 || whole.passes(ctx, closest, 0)) {
		// A p99 over the worst part is stricter than one over the whole, so a near miss may do.
		searcher = whole
		found, closest = whole.search(ctx)
		plans = proved(found)
	}

	a.Fixes = list.Map(plans, func(p plan) Fix { return given.fix(ctx, p) })
	if len(plans) > 0 || ctx.Err() != nil {
		return
	}
	a.Design = searcher.incurable(ctx, closest)
	if closest = searcher.worthwhile(ctx, closest, a.Design); closest != nil && given.measure(ctx, closest).report != nil {
		a.Closest = new(given.fix(ctx, closest))
	}
}

// heavier multiplies the load.
func heavier(s *lab.Scenario, factor float64) {
	for i := range s.Phases {
		p := &s.Phases[i]
		p.Rate, p.Scale, p.Burst = p.Rate*factor, p.Scale*factor, int(float64(p.Burst)*factor)
		if p.RampTo != nil {
			*p.RampTo *= factor
		}
		if p.Oscillate != nil {
			p.Oscillate.Low *= factor
		}
		recorded := slices.Clone(p.Recorded)
		p.Recorded = p.Recorded[:0]
		for n := range int(float64(len(recorded)) * factor) {
			p.Recorded = append(p.Recorded, recorded[int(float64(n)/factor)])
		}
	}
}
