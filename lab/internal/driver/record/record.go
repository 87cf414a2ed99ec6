// Package record puts the measurements of a run together as a report, not yet judged.
package record

import (
	"cmp"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Run is what either driver has in hand when a run is over.
type Run struct {
	Clock     report.Clock
	Reason    report.Reason
	Detail    string
	Behind    bool
	End       time.Duration
	Publisher *Publisher
	Results   []books.Result // by subscriber
}

// Report assembles the report.
func (run Run) Report() *report.Report {
	plan := run.Publisher.plan
	r := &report.Report{
		Format: report.Format, Clock: run.Clock, Scenario: plan.Scenario,
		Ending:      report.Ending{Reason: run.Reason, At: report.ToMillis(run.End), Detail: run.Detail, Behind: run.Behind},
		Transitions: []report.Transition{}, Notes: plan.Notes(),
	}
	total := run.Publisher.total()
	r.Total = run.phase("total", 0, run.End, plan.Events, total, func(result *books.Result) (report.Stats, ledger.Owed) {
		return result.Total, run.owedInAll(result, total)
	})
	run.addLateness(&r.Total, len(plan.Phases))
	for i, phase := range plan.Phases {
		if phase.Start <= run.End {
			stats := func(result *books.Result) (report.Stats, ledger.Owed) {
				if result.Owed != nil {
					return result.Phases[i], result.Owed[i]
				}
				return result.Phases[i], run.Publisher.phases[i].Owed
			}
			r.Phases = append(r.Phases, run.phase(phase.Name, phase.Start, min(phase.End, run.End), phase.Events, run.Publisher.phases[i], stats))
			run.addLateness(&r.Phases[i], i)
			r.Phases[i].Sent = run.Publisher.sent(i)
		}
	}
	run.addWindows(r)
	run.addEvidence(r, total)
	return r
}

func (run Run) owedInAll(result *books.Result, total output) ledger.Owed {
	if result.Owed == nil {
		return total.Owed
	}
	all := ledger.NewOwed(run.Publisher.plan)
	for _, phase := range result.Owed {
		all.Add(phase)
	}
	return all
}

func (run Run) phase(name string, start, end time.Duration, planned uint32, out output, statsOf func(*books.Result) (report.Stats, ledger.Owed)) report.Phase {
	plan := run.Publisher.plan
	phase := report.Phase{
		Name: name, Start: report.ToMillis(start), End: report.ToMillis(end), Planned: int64(planned), Published: int64(out.count), Refused: out.refused,
		PublisherLag: out.lag, OwnLateness: out.own, PublisherBlocked: report.ToMillis(out.blocked),
		Subscribers: make(map[string]report.Stats, len(plan.Subscribers)),
	}
	publish := func(parts map[string]report.Part, name string, n int64) {
		part := parts[name]
		part.Published = n
		parts[name] = part
	}
	for i, subscriber := range plan.Subscribers {
		stats, owed := statsOf(&run.Results[i])
		for c, class := range plan.Classes {
			publish(stats.Classes, class.Name, owed.Classes[c])
		}
		for t, tenant := range plan.Scenario.Tenants {
			publish(stats.Tenants, tenant.Name, owed.Tenants[t])
		}
		phase.Subscribers[subscriber.Name] = stats
	}
	return phase
}

// addLateness keeps the worst of the lab's own delays: the publisher's, or those on
// the way to any one subscriber.
func (run Run) addLateness(phase *report.Phase, index int) {
	for _, result := range run.Results {
		if index >= len(result.Lateness) {
			continue
		}
		longest := max(phase.OwnLateness.Max, result.Lateness[index].Max)
		if result.Lateness[index].P99 > phase.OwnLateness.P99 {
			phase.OwnLateness = result.Lateness[index]
		}
		phase.OwnLateness.Max = longest
	}
}

// addWindows adds the time series, and the predicted queues, which follow it.
func (run Run) addWindows(r *report.Report) {
	plan := run.Publisher.plan
	windows := plan.Windows(run.End)
	r.Windows = make([]report.Window, len(windows))
	for i, w := range windows {
		r.Windows[i] = report.Window{
			Start: report.ToMillis(w.Start), End: report.ToMillis(w.End), Phase: plan.PhaseName(w.Phase),
			Subscribers: make(map[string]report.Sample, len(plan.Subscribers)),
		}
	}
	var predicted []float64
	for m, subscriber := range plan.Subscribers {
		if m == 0 || subscriber.Index != plan.Subscribers[m-1].Index || len(subscriber.Faults) > 0 {
			predicted = plan.Predict(m, windows)
		}
		predict := func(phase *report.Phase, queue *float64) {
			stats := phase.Subscribers[subscriber.Name]
			stats.QueuePredicted = queue
			phase.Subscribers[subscriber.Name] = stats
		}
		samples := run.Results[m].Samples
		for i, sample := range samples[:min(len(samples), len(windows))] {
			if i < len(predicted) {
				sample.QueuePredicted = &predicted[i]
			}
			r.Windows[i].Subscribers[subscriber.Name] = sample
			last := i == len(windows)-1
			if phase := windows[i].Phase; phase < len(r.Phases) && (last || windows[i+1].Phase != phase) {
				predict(&r.Phases[phase], sample.QueuePredicted)
			}
			if last {
				predict(&r.Total, sample.QueuePredicted)
			}
		}
	}
}

func (run Run) addEvidence(r *report.Report, total output) {
	r.Conservation = make([]report.Account, 0, len(run.Results)*len(run.Publisher.plan.Classes))
	for _, result := range run.Results {
		owed := run.owedInAll(&result, total)
		for class, account := range result.Accounts {
			account.Published = owed.Classes[class]
			r.Conservation = append(r.Conservation, account)
		}
		if d := result.Declaration; d.ByID > 0 || d.ByCount > 0 || d.Observed > 0 {
			r.Declared = append(r.Declared, d)
		}
		r.Losses = append(r.Losses, result.Losses...)
		r.Violations = append(r.Violations, result.Violations...)
		r.Repeats = append(r.Repeats, result.Repeats...)
		r.Transitions = append(r.Transitions, result.Transitions...)
		r.Scalings = append(r.Scalings, result.Scalings...)
		r.Alerts = append(r.Alerts, result.Alerts...)
		r.Incidents = append(r.Incidents, result.Incidents...)
	}
	slices.SortStableFunc(r.Transitions, func(a, b report.Transition) int { return cmp.Compare(a.At, b.At) })
	slices.SortStableFunc(r.Scalings, func(a, b report.Scaling) int { return cmp.Compare(a.At, b.At) })
	slices.SortStableFunc(r.Alerts, func(a, b report.Alert) int { return cmp.Compare(a.At, b.At) })
	slices.SortStableFunc(r.Incidents, func(a, b report.Incident) int { return cmp.Compare(a.At, b.At) })
}
