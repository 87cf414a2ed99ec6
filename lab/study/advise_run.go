package study

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/watch"
)

// A runner simulates changes to one scenario, as many at once as there are cores.
type runner struct {
	given    lab.Scenario
	original *lab.Report
	options  []lab.Option
	cores    chan struct{}

	mu    sync.Mutex
	runs  int
	onRun func([]string, report.Verdict)
}

// run returns no report after an interrupt. Given the report of the same load with no
// change, it ends a run that has failed, and then returns none either.
func (r *runner) run(ctx context.Context, s lab.Scenario, changes plan, unchanged *lab.Report) (*lab.Report, error) {
	r.cores <- struct{}{}
	defer func() { <-r.cores }()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	running, end := context.WithCancel(ctx)
	defer end()
	hub := telemetry.NewHub()
	if unchanged != nil {
		doomed := doom(s, unchanged)
		if err := watch.WindowClosed.Attach(hub, "advise", func(_ context.Context, w watch.Window, at watch.Source) {
			if doomed(at.Subscriber, w.Sample) {
				end()
			}
		}); err != nil {
			return nil, err
		}
	}
	result, err := lab.Simulate(running, s, append(slices.Clip(r.options), lab.WithTelemetry(hub, 0))...)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, err
	}
	verdict := result.Verdict
	if result.Ending.Reason == report.Interrupted {
		result, verdict = nil, report.Fail
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.runs++; r.onRun != nil {
		r.onRun(changes.settings(), verdict)
	}
	return result, nil
}

// doom returns a function that is given each window of a run, and reports when a limit on
// the whole of it can no longer be kept.
func doom(s lab.Scenario, unchanged *lab.Report) func(subscriber string, w report.Sample) bool {
	type allowance struct {
		scenario.Limits
		late int64 // how many more events may be past AgeP99
	}
	isolation, _ := unchanged.Check("healthy_isolation")
	warm := slices.ContainsFunc(s.Phases, func(p scenario.Phase) bool { return p.Role == scenario.Warmup })
	allowances := map[string]*allowance{}
	for _, m := range s.Members() {
		// A hundredth of its events, and a little more for a seed that brings more of them.
		a := &allowance{s.Expect.For(m)[""], unchanged.Total.Subscribers[m.Name].Sum()/90 + 100}
		if !warm && isolation.Unit == "ms" && slices.Equal(isolation.Subscribers, []string{m.Name}) {
			a.AgeP99 = new(report.Millis(isolation.Limit).Duration())
		}
		allowances[m.Name] = a
	}
	const coarseness = 1.02 // of a window's percentiles
	return func(subscriber string, w report.Sample) bool {
		a := allowances[subscriber]
		if a.AgeP99 != nil && w.AgeP50 > coarseness*report.ToMillis(*a.AgeP99) {
			a.late -= w.Completed / 2
		}
		return a.late < 0 || a.AgeMax != nil && w.Completed > 0 && w.AgeMax > coarseness*report.ToMillis(*a.AgeMax) ||
			a.QueueMax != nil && w.Queue > int64(*a.QueueMax)
	}
}
