// Package live drives subscriptions with goroutines and the time package: on the real
// clock, or in virtual time inside a testing/synctest bubble.
//
// A goroutine publishes, each set of subscribers has a host, and the caller's goroutine
// watches them all and decides when the run is over. It never calls a user's code
// without a time limit, so a run ends whatever that code does.
package live

import (
	"context"
	"errors"
	"maps"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/driver/record"
	"github.com/pressurelab/pressurelab/lab/internal/driver/usage"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config is a run that is ready to start.
type Config struct {
	Local     *Local // its log has one more reader, for the publisher
	Remote    []Site // they host the other subscribers
	CloseBus  func() error
	MaxMemory int64
	Virtual   bool // what the process uses says nothing about the run
	JudgeHeap bool

	feed func(context.Context, *publisher) // in place of the open loop
}

type run struct {
	Config
	plan      *schedule.Plan
	sites     []Site
	clock     *clock
	publisher *publisher

	catchingUp time.Duration // until then, after a short pause of the process, no time runs out

	window   schedule.Window
	sampler  *usage.Sampler
	runtimes []report.Runtime // by window
	heaps    []int64          // by phase
	pauses   []report.Millis  // the longest in each phase
}

// Run carries out a run, closes its sites and its bus, and reports on it.
func Run(ctx context.Context, cfg Config) *report.Report {
	plan := cfg.Local.Log.Plan
	r := &run{
		Config: cfg, plan: plan, clock: &cfg.Local.clock, sites: append([]Site{cfg.Local}, cfg.Remote...),
		window: plan.After(schedule.Window{}), heaps: make([]int64, len(plan.Phases)), pauses: make([]report.Millis, len(plan.Phases)),
	}
	r.publisher = newPublisher(cfg.Local)
	if !cfg.Virtual {
		r.sampler, r.runtimes = usage.NewSampler(), make([]report.Runtime, 0, len(plan.Windows(plan.Length))+1)
	}

	publishing, stopPublishing := context.WithCancel(context.WithoutCancel(ctx))
	var publisher sync.WaitGroup
	patience, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer interrupt.After(ctx, interrupt.Abandon, abandon)()
	r.Local.patience = patience
	halted := interrupt.After(ctx, interrupt.Halt, r.Local.halt)
	r.start()
	publisher.Go(func() { pprof.Do(publishing, pprof.Labels("role", "publisher"), r.publish) })
	end := r.watch(ctx)
	if halted() {
		end = ending{reason: report.Interrupted, at: end.at, behind: true}
	}

	stacks := ""
	if end.reason == report.NoProgress || end.silentFrom > 0 {
		stacks = goroutineStacks()
	}
	stopPublishing()
	outstanding := r.stop()
	r.Local.outwait(&publisher, &r.Local.publishing)
	programs, notes := r.Local.finishPrograms(end.reason)
	notes = append(notes, r.Local.takeStock()...)
	closeErr := guardCall(patience, CloseLimit, r.CloseBus)

	out := r.collect(end)
	if out.Notes, out.Programs = append(out.Notes, notes...), programs; closeErr != nil {
		out.Notes = append(out.Notes, "closing the bus: "+closeErr.Error())
	}
	switch {
	case end.reason == report.NoProgress:
	case end.silentFrom > 0 && slices.ContainsFunc(out.Conservation, func(a report.Account) bool { return a.Pending > 0 }):
		out.Ending.Reason, end.stuck = report.NoProgress, stuckBus("holding events that it delivered only when closed", end.silentFrom)
	case errors.Is(closeErr, errLate):
		end.stuck, stacks = stuckBus("in Close", end.at), goroutineStacks()
	default:
		return out
	}
	out.Stuck, out.Stacks = append(end.stuck, outstanding...), stacks
	return out
}

func (r *run) start() {
	epoch := time.Now()
	for _, site := range r.sites {
		site.Start(epoch)
	}
	r.Local.Observer.PhaseStarted(0)
}

func (r *run) publish(ctx context.Context) {
	if r.feed != nil {
		r.feed(ctx, r.publisher)
	}
	r.publisher.run(ctx) // whatever is left
}

func (r *run) stop() (parties []report.Stuck) {
	published := r.publisher.progress().published
	for _, site := range r.sites {
		parties = append(parties, site.Stop(published)...)
	}
	return parties
}

func (r *run) collect(end ending) *report.Report {
	closing, results := r.publisher.close(end.at, end.reason), map[int]books.Result{}
	for _, site := range r.sites {
		maps.Copy(results, site.Close(closing))
	}
	recorded := record.Run{Clock: report.Real, Reason: end.reason, Detail: end.detail, Behind: end.behind, End: end.at, Publisher: r.publisher.meters}
	for subscriber := range r.plan.Subscribers {
		recorded.Results = append(recorded.Results, results[subscriber])
	}
	out := recorded.Report()
	for i := range min(len(out.Windows), len(r.runtimes)) {
		out.Windows[i].Runtime = &r.runtimes[i]
	}
	for i := range out.Phases {
		out.Phases[i].HeapLive = r.heaps[i]
		out.Phases[i].OwnLateness.Max = max(out.Phases[i].OwnLateness.Max, r.pauses[i])
		out.Total.OwnLateness.Max = max(out.Total.OwnLateness.Max, r.pauses[i])
	}
	return out
}

// passWindows takes the measurements that belong to the process, not to a subscriber.
func (r *run) passWindows(now time.Duration) {
	for r.window.End <= now {
		closed := r.window
		r.window = books.PassWindow(r.plan, closed, r.Local.Observer)
		if r.sampler != nil {
			r.runtimes = append(r.runtimes, r.sampler.Sample())
		}
		if r.JudgeHeap && r.window.Phase != closed.Phase {
			if role := r.plan.Phases[closed.Phase].Role; role == scenario.Baseline || role == scenario.Recovery {
				r.heaps[closed.Phase] = usage.LiveHeap()
			}
		}
	}
}

// goroutineStacks uses the form that shows pprof labels, and so subscribers' names.
func goroutineStacks() string {
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Builder does not fail
	return stacks.String()
}
