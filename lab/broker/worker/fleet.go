package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pressurelab/pressurelab/lab/internal/driver/launch"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/internal/model/system"
	"github.com/pressurelab/pressurelab/lab/report"
)

// fleet is the workers of one run.
type fleet struct {
	launch.Assignment
	link    link
	remotes []*remote
	brood   *brood // nil unless the run started them
	notes   []string
}

// deploy deals out the subscribers, keeping together those that share a resource, and returns once all are subscribed.
func (f *fleet) deploy(ctx context.Context, o order) (err error) {
	for i, set := range system.Sets(f.Plan) {
		r := f.remotes[i%len(f.remotes)]
		r.members = append(r.members, set.Subscribers...)
		slices.Sort(r.members)
	}
	var hosting sync.WaitGroup
	for _, r := range f.remotes {
		hosting.Go(func() { r.host(ctx, o) })
	}
	hosting.Wait()
	// The clocks are compared last, when nothing else delays a round trip.
	for _, r := range f.remotes {
		r.offset, err = r.compareClocks()
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return fmt.Errorf("worker %q: %w", r.name, err)
		}
	}
	return nil
}

func (f *fleet) Sites() []live.Site {
	return list.Map(f.remotes, func(r *remote) live.Site { return r })
}

func (f *fleet) Release(r *report.Report) {
	if r != nil {
		f.describe(r)
	}
	f.dismiss()
	f.link.Close()
	if f.brood != nil {
		f.brood.reap()
	}
}

func (f *fleet) dismiss() {
	var leaving sync.WaitGroup
	for _, r := range f.remotes {
		leaving.Go(r.release)
	}
	leaving.Wait()
	f.remotes = nil
}

func (f *fleet) describe(r *report.Report) {
	r.Notes = append(r.Notes, f.notes...)
	users := map[string][]string{} // of each store
	for _, remote := range f.remotes {
		w := report.Worker{
			Name: remote.name, Subscribers: remote.subscribers(), Died: remote.settlement == nil,
			ClockOffset: report.ToMillis(remote.offset.ahead), ClockUncertainty: report.ToMillis(remote.offset.uncertainty),
		}
		if r.Workers = append(r.Workers, w); w.Died {
			mourn(r, w, context.Cause(remote.alive))
			users["unknown"] = append(users["unknown"], w.Name)
			continue
		}
		launch.AddTraffic(r.Wire, remote.settlement.Traffic)
		for _, note := range remote.settlement.Notes {
			r.Notes = append(r.Notes, fmt.Sprintf("worker %q: %s", w.Name, note))
		}
		if store := remote.settlement.Store; store != "" {
			users[store] = append(users[store], w.Name)
		}
	}
	var stores []string
	for _, store := range slices.Sorted(maps.Keys(users)) {
		stores = append(stores, fmt.Sprintf("%s (on %s)", store, strings.Join(users[store], ", ")))
	}
	r.Environment.Store = cmp.Or(strings.Join(stores, "; "), r.Environment.Store)
}
