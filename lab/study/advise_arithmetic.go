package study

import (
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
)

// workersNeeded treats the load of a run as a fluid, and returns for some declared subscribers
// the fewest workers in all that would keep the wait within its limit and end with no backlog.
// It is only where the trials begin.
func workersNeeded(r *lab.Report, declared []string) map[string]float64 {
	need := map[string]float64{}
	for _, m := range r.Scenario.Members() {
		stats := r.Total.Subscribers[m.Name]
		if _, done := need[m.Group]; done || !slices.Contains(declared, m.Group) || stats.Completed+stats.Failed == 0 {
			continue
		}
		limit := math.Inf(1)
		for _, c := range r.Unmet() {
			if c.Unit == "ms" && slices.Contains(c.Subscribers, m.Name) {
				limit = min(limit, c.Limit)
			}
		}
		each := float64(stats.Handler.Mean) * float64(stats.Handler.Count) / float64(stats.Completed+stats.Failed)
		loaded := list.Filter(r.Windows, func(w report.Window) bool { return w.Phase != "" })
		need[m.Group] = fewestWorkers(list.Map(loaded, func(w report.Window) load {
			return load{each * float64(w.Subscribers[m.Name].Arrived), float64(w.End - w.Start)}
		}), limit)
	}
	return need
}

// load is the work that came in a span, both in milliseconds.
type load struct{ work, span float64 }

func fewestWorkers(loads []load, limit float64) float64 {
	const slack = 1000 // of work left at the end, for each worker
	enough := func(workers float64) bool {
		var backlog float64
		for _, l := range loads {
			if backlog = max(0, backlog+l.work-float64(workers*l.span)); backlog > workers*limit {
				return false
			}
		}
		return backlog <= workers*slack
	}
	low, high := 0.01, 1e6
	for high > 1.005*low {
		if middle := math.Sqrt(low * high); enough(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

// reach returns the rungs that may be tried after a trial, and the one to try first.
// Capacity far past what arithmetic asks for is no advice, whatever it does.
func (l *lever) reach(t trial) (rungs []float64, guess int) {
	if l.need == nil {
		return l.rungs, 0
	}
	var need float64
	if t.report != nil {
		need = l.need(t)
	}
	guess, _ = slices.BinarySearch(l.rungs, need)
	within, _ := slices.BinarySearch(l.rungs, max(8*l.from, 4*need)+0.5)
	within = max(1, within)
	return l.rungs[:within], min(guess, within-1)
}
