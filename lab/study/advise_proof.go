package study

import (
	"context"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// A prover runs plans, each once for a seed, and says which are fixes.
type prover struct {
	given    lab.Scenario
	original *lab.Report
	options  []lab.Option
	cores    chan struct{}

	mu     sync.Mutex
	trials map[trialKey]func() trial
	runs   int
	onRun  func([]string, report.Verdict)
}

type trialKey struct {
	settings string
	seed     uint64 // past the scenario's
}

// A trial is one run of a plan.
type trial struct {
	report   *lab.Report // nil if the plan is no valid scenario
	allowed  bool        // it ran, and lost no command that it may not
	passes   bool
	distance float64 // from a pass
}

func newProver(s lab.Scenario, original *lab.Report, onRun func([]string, report.Verdict), options []lab.Option) *prover {
	unchanged := func() trial { return trial{report: original, allowed: true, distance: distance(original)} }
	return &prover{
		given: s, original: original, options: options, onRun: onRun,
		cores: make(chan struct{}, runtime.GOMAXPROCS(0)), trials: map[trialKey]func() trial{{}: unchanged},
	}
}

// holds reports whether a plan is a fix.
func (p *prover) holds(ctx context.Context, changes plan) bool {
	return p.try(ctx, changes, 0).passes &&
		!slices.Contains(inParallel([]uint64{1, 2}, func(seed uint64) bool { return p.try(ctx, changes, seed).passes }), false)
}

func (p *prover) try(ctx context.Context, changes plan, seed uint64) trial {
	key := trialKey{strings.Join(changes.settings(), "\n"), seed}
	p.mu.Lock()
	if p.trials[key] == nil {
		p.trials[key] = sync.OnceValue(func() trial { return p.judge(ctx, changes, seed) })
	}
	result := p.trials[key]
	p.mu.Unlock()
	return result()
}

func (p *prover) judge(ctx context.Context, changes plan, seed uint64) trial {
	s, err := p.changed(changes)
	if err != nil {
		return trial{distance: math.Inf(1)}
	}
	// Some defaults follow the settings: a second worker in a stage excuses disorder after it.
	was := p.original.Scenario
	s.Seed, s.SLO.Progress = new(*was.Seed+seed), was.SLO.Progress
	s.Subscribers = slices.Clone(s.Subscribers)
	for i, sub := range was.Subscribers {
		s.Subscribers[i].Guarantee = was.GuaranteeOf(sub)
	}
	r := p.run(ctx, s, changes)
	if r == nil {
		return trial{distance: math.Inf(1)}
	}
	if r.Verdict != report.Pass || seed != 0 {
		r.Windows = nil // hundreds of trials are kept, and these are never shown
	}
	t := trial{report: r, distance: distance(r), allowed: len(changes) == 0 || p.keepsCommands(ctx, r, seed)}
	if t.passes = t.allowed && r.Verdict == report.Pass && !dodges(p.original, r) && !lucky(p.original, r); !t.allowed {
		t.distance = math.Inf(1)
	}
	return t
}

func (p *prover) changed(changes plan) (lab.Scenario, error) {
	s := p.given
	for _, setting := range changes.settings() {
		path, value, _ := strings.Cut(setting, "=")
		if err := s.Set(path, value); err != nil {
			return s, err
		}
	}
	return s, nil
}

// run returns nil for a scenario that is past a limit, and after an interrupt.
func (p *prover) run(ctx context.Context, s lab.Scenario, changes plan) *lab.Report {
	p.cores <- struct{}{}
	defer func() { <-p.cores }()
	if ctx.Err() != nil {
		return nil
	}
	r, err := lab.Simulate(ctx, s, p.options...)
	if err != nil || ctx.Err() != nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runs++; p.onRun != nil {
		p.onRun(changes.settings(), r.Verdict)
	}
	return r
}

// asGiven is the report that a plan's settings will give the user, or after an
// interrupt that of its trial.
func (p *prover) asGiven(ctx context.Context, changes plan) *lab.Report {
	if s, err := p.changed(changes); err == nil {
		if r := p.run(ctx, s, changes); r != nil {
			return r
		}
	}
	return p.try(ctx, changes, 0).report
}

// keepsCommands reports whether a run turned away, destroyed and gave up on no more
// commands than the unchanged scenario does. Poison can never be completed.
func (p *prover) keepsCommands(ctx context.Context, r *lab.Report, seed uint64) bool {
	for _, m := range r.Scenario.Copies() {
		now := lostCommands(r, m)
		if now == (report.Outcomes{}) {
			continue
		}
		unchanged := p.try(ctx, nil, seed).report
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

func poison(sub scenario.Subscriber) (events int64) {
	for _, f := range sub.Faults {
		events += int64(f.Poison)
	}
	return events
}

// dodges reports whether a run passes by leaving a limit with nothing to judge.
func dodges(original, r *lab.Report) bool {
	return slices.ContainsFunc(original.Unmet(), func(c report.Check) bool {
		_, judged := r.Check(c.Name)
		family, _, _ := strings.Cut(c.Name, ":")
		return !judged && slices.Contains([]string{"expect", "healthy_isolation", "controlled_age", "controlled_staleness", "recovery"}, family)
	})
}

// lucky reports whether a crash that destroyed commands has only happened to find none.
func lucky(original, r *lab.Report) bool {
	safety, _ := original.Check("durable_safety")
	return slices.ContainsFunc(r.Scenario.Copies(), func(m scenario.Copy) bool {
		return slices.ContainsFunc(r.Scenario.Classes, func(c scenario.Class) bool {
			kept := m.Policy[c.Name].Use == scenario.Durable || m.Consume != nil && m.Consume.Ack == scenario.AckAfter
			return c.Kind == scenario.Command && !kept && slices.ContainsFunc(safety.Causes, func(cause report.Cause) bool {
				return cause.Kind == report.CauseCrash && cause.Culprit == m.Name
			})
		})
	})
}

// shortfall is one for each unmet check, and more the further it is past its limit.
func shortfall(r *lab.Report) (d float64) {
	for _, c := range r.Unmet() {
		d += 1 + math.Log1p(math.Abs(c.Observed-c.Limit)/(c.Limit+1))
	}
	return d
}

// distance adds ages and losses to the shortfall, since a check gives only its worst case.
func distance(r *lab.Report) float64 {
	d := shortfall(r)
	for _, m := range r.Scenario.Copies() {
		stats := r.Total.Subscribers[m.Name]
		d += math.Log1p(float64(stats.AgeEnd.P99)+float64(stats.Dropped+stats.Pending)) / 20 / float64(max(1, m.Count))
	}
	return math.Round(d*50) / 50 // so that noise does not count as progress
}
