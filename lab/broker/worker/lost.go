package worker

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// lostResults stands in for the books that died with a worker. It closes a ledger
// that saw nothing, since nothing can now be shown to have been handled.
func lostResults(plan *schedule.Plan, members []int, closing books.Closing) map[int]books.Result {
	blank := report.Stats{Classes: map[string]report.Part{}, Tenants: map[string]report.Part{}} // mourn removes it
	results, log := map[int]books.Result{}, schedule.NewLog(plan, plan.Readers(members))
	closing.Refusals = nil
	for _, member := range members {
		empty := ledger.New(ledger.Config{Log: log, Subscriber: member})
		empty.Close(closing.Publication, nil)
		result := books.Result{Phases: slices.Repeat([]report.Stats{blank}, len(plan.Phases)), Total: blank, Owed: empty.Owed()}
		for class, tally := range empty.Counts.Total().Classes {
			result.Accounts = append(result.Accounts, report.Account{Subscriber: plan.Subscribers[member].Name, Class: plan.Classes[class].Name, Outcomes: tally.Outcomes()})
		}
		result.Losses, result.Violations = empty.Evidence()
		for i := range result.Losses {
			result.Losses[i].Cause = "its worker died"
		}
		results[member] = result
	}
	return results
}

// mourn leaves a dead worker's subscribers without figures, where zeros would
// pass for good ages.
func mourn(r *report.Report, w report.Worker, cause error) {
	for _, name := range w.Subscribers {
		delete(r.Total.Subscribers, name)
		for _, phase := range r.Phases {
			delete(phase.Subscribers, name)
		}
	}
	r.Notes = append(r.Notes, fmt.Sprintf("worker %q died: %v", w.Name, cause))
	if r.Ending.Reason == report.NoProgress {
		r.Ending.Reason, r.Ending.Detail = report.WorkerDied, fmt.Sprintf("worker %q died", w.Name)
		r.Stuck, r.Stacks = nil, "" // it stopped the run as a stuck handler would, but nothing is stuck
	}
}
