// Package launch opens what a run needs, hands it to a driver, and closes it again.
package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/driver/sim"
	"github.com/pressurelab/pressurelab/lab/internal/driver/usage"
	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
	"github.com/pressurelab/pressurelab/lab/telemetry"
)

// Settings are a run's options. The zero value runs everything built in.
type Settings struct {
	Bus               bus.Opener
	Handlers          map[string]live.Handler       // by the name of a subscriber or of one copy
	Programs          map[string]live.ProgramOpener // likewise
	Store             StoreOpener
	StoreDir          string
	Hub               *telemetry.Hub
	TelemetryCapacity int
	MaxMemory         int64
	Virtual           bool
	Runs              int
	Recruit           func(context.Context, Assignment) (Fleet, error)
}

// Assignment is a run whose subscribers are to be placed on other processes.
type Assignment struct {
	Plan     *schedule.Plan
	Run      string
	Bus      bus.Bus // open, and nil for the built-in one
	Observer books.Observer
}

// Fleet is the other processes of a run. They host all of its subscribers.
type Fleet interface {
	Sites() []live.Site

	// Release lets the processes go, and adds what is known of them to the report.
	// That is nil if the run could not start.
	Release(*report.Report)
}

// Simulate runs a scenario on the sim clock.
func (s Settings) Simulate(ctx context.Context, unresolved scenario.Scenario) (*report.Report, error) {
	if s.Bus != nil || len(s.Handlers) > 0 || s.Store != nil || s.StoreDir != "" || s.Recruit != nil {
		return nil, errors.New("the sim clock models its own bus, handlers and store: use the real clock for others")
	}
	announcer, err := s.prepare(ctx, unresolved)
	if err != nil {
		return nil, err
	}
	r, err := sim.Run(ctx, announcer.plan, announcer, s.MaxMemory)
	if err != nil {
		return nil, err
	}
	s.judge(r)
	return r, nil
}

// Run runs a scenario on the real driver, as many times as asked, and returns the first
// of the reports with the worst verdict.
func (s Settings) Run(ctx context.Context, unresolved scenario.Scenario) (*report.Report, error) {
	if s.Runs < 0 {
		return nil, fmt.Errorf("a scenario cannot be run %d times", s.Runs)
	}
	first, counts := map[report.Verdict]*report.Report{}, map[report.Verdict]int{}
	for run := 0; run == 0 || run < s.Runs; run++ {
		r, err := s.runOnce(ctx, unresolved)
		if err != nil {
			return nil, err
		}
		first[r.Verdict] = cmp.Or(first[r.Verdict], r)
		if counts[r.Verdict]++; r.Ending.Reason == report.Interrupted {
			break
		}
	}
	worst := cmp.Or(first[report.Fail], first[report.Inconclusive], first[report.Pass])
	if s.Runs > 1 {
		worst.Notes = append(worst.Notes, fmt.Sprintf("the worst of several runs: %d failed, %d were inconclusive and %d passed",
			counts[report.Fail], counts[report.Inconclusive], counts[report.Pass]))
	}
	return worst, nil
}

func (s Settings) runOnce(ctx context.Context, unresolved scenario.Scenario) (*report.Report, error) {
	announcer, err := s.prepare(ctx, unresolved)
	if err != nil {
		return nil, err
	}
	run := rand.Text()[:16]
	stopTelemetry, err := announcer.forward(run, s.TelemetryCapacity)
	if err != nil {
		return nil, err
	}
	r, err := s.drive(ctx, Assignment{Plan: announcer.plan, Run: run, Observer: announcer})
	drops := stopTelemetry()
	if err != nil {
		return nil, err
	}
	r.Telemetry = drops
	s.judge(r)
	return r, nil
}

func (s Settings) prepare(ctx context.Context, unresolved scenario.Scenario) (announcer, error) {
	resolved, err := s.withMembers(unresolved).Resolve()
	if err != nil {
		return announcer{}, err
	}
	plan := schedule.NewPlan(resolved)
	if need := footprint(plan); s.MaxMemory > 0 && need > s.MaxMemory {
		return announcer{}, fmt.Errorf("the lab's own books would take about %s and pass the memory limit of %s: "+
			"raise it, or use fewer subscribers or keys, or a longer window", humanize.IBytes(uint64(need)), humanize.IBytes(uint64(s.MaxMemory)))
	}
	return announcer{ctx: ctx, plan: plan, hub: cmp.Or(s.Hub, telemetry.Default())}, nil
}

// footprint is roughly the least memory that a run needs with no backlog at all. A
// run cannot stop short of it, since most is taken before the start or for the report.
func footprint(plan *schedule.Plan) int64 {
	const histograms, perPart, perKey, perSample, perWindow = 16 << 10, 1 << 10, 24, 300, 1000
	windows := int64(plan.Length / plan.Scenario.Window)
	each := histograms + perPart*int64(len(plan.Scenario.Tenants)) + perKey*int64(plan.Lanes) + perSample*windows
	return each*int64(len(plan.Subscribers)) + perWindow*windows
}

func (s Settings) judge(r *report.Report) {
	if r.Ending.Reason == report.MemoryLimit {
		r.Ending.Detail = "the heap passed " + humanize.IBytes(uint64(s.MaxMemory))
	}
	r.Judge()
}

func (s Settings) drive(ctx context.Context, a Assignment) (r *report.Report, err error) {
	if s.Recruit != nil && (s.Store != nil || s.StoreDir != "") {
		return nil, errors.New("workers cannot use a store of the run's process: give each worker its own folder, or use JetStream")
	}
	hosting := live.Hosting{Run: a.Run, Observer: a.Observer}
	if err := s.place(a.Plan, &hosting); err != nil {
		return nil, err
	}
	for subscriber := 0; s.Recruit == nil && subscriber < len(a.Plan.Subscribers); subscriber++ {
		hosting.Subscribers = append(hosting.Subscribers, subscriber)
	}
	stores, err := s.OpenStores(ctx, a.Plan, a.Run, hosting.Subscribers)
	if err != nil {
		return nil, err
	}
	closing := func(what string, closer func() error) {
		if err := closer(); r != nil && err != nil {
			r.Notes = append(r.Notes, fmt.Sprintf("closing the %s: %v", what, err))
		}
	}
	defer closing("store", stores.Close)

	cfg := live.Config{CloseBus: func() error { return nil }, MaxMemory: s.MaxMemory, Virtual: s.Virtual}
	if s.Bus != nil {
		setup := a.Plan.Setup(a.Run)
		if a.Bus, err = live.Guard(live.OpenLimit, func() (bus.Bus, error) { return s.Bus(ctx, setup) }); err != nil {
			return nil, fmt.Errorf("opening the bus: %w", err)
		}
		cfg.CloseBus = a.Bus.Close
	}
	if s.Recruit != nil {
		fleet, err := s.Recruit(ctx, a)
		if err != nil {
			return nil, errors.Join(err, cfg.CloseBus())
		}
		// The bus may own the server through which the workers hand in their books.
		defer closing("bus", cfg.CloseBus)
		defer func() { fleet.Release(r) }()
		cfg.Remote, cfg.CloseBus = fleet.Sites(), func() error { return nil }
	}
	hosting.Log, hosting.Bus, hosting.Stores = schedule.NewLog(a.Plan, a.Plan.Readers(hosting.Subscribers)+1), a.Bus, stores.BySubscriber
	if cfg.Local, err = live.NewLocal(ctx, hosting); err != nil {
		return nil, errors.Join(err, live.GuardCall(live.CloseLimit, cfg.CloseBus))
	}
	// A broker's client or server, or a user's store, keeps memory for its own reasons.
	wired, isWired := a.Bus.(bus.Wired)
	cfg.JudgeHeap = !s.Virtual && !isWired && s.Store == nil && a.Plan.JudgesMemory()

	r = live.Run(ctx, cfg)
	r.Notes, r.Environment = append(stores.Notes, r.Notes...), new(usage.Environment())
	r.Environment.Bus, r.Environment.Store, r.Environment.VirtualTime = "local", stores.Description, s.Virtual
	if a.Bus != nil {
		r.Environment.Bus = describe(a.Bus)
	}
	if isWired {
		r.Wire = new(report.Wire)
		AddTraffic(r.Wire, wired.Traffic())
	}
	return r, nil
}

// AddTraffic adds one process's traffic to a run's.
func AddTraffic(wire *report.Wire, traffic bus.Traffic) {
	wire.SentBytes += traffic.SentBytes
	wire.ReceivedBytes += traffic.ReceivedBytes
	wire.Encoding += report.ToMillis(traffic.Encoding)
	wire.Decoding += report.ToMillis(traffic.Decoding)
}

// withMembers gives a program's subscriber one member, if it has no more.
func (s Settings) withMembers(plan scenario.Scenario) scenario.Scenario {
	plan.Subscribers = slices.Clone(plan.Subscribers)
	for i, sub := range plan.Subscribers {
		if s.Programs[sub.Name] != nil && sub.Members == 0 && sub.Consume == nil {
			plan.Subscribers[i].Members = 1
		}
	}
	return plan
}

// place gives each subscriber its handler or its program.
func (s Settings) place(plan *schedule.Plan, hosting *live.Hosting) (err error) {
	if len(s.Handlers)+len(s.Programs) > 0 && s.Recruit != nil {
		return errors.New("a handler or a program runs from this process, so it cannot be used with workers")
	}
	if hosting.Handlers, err = bySubscriber(plan, "handler", s.Handlers); err != nil {
		return err
	}
	hosting.Programs, err = bySubscriber(plan, "program", s.Programs)
	for i := range hosting.Programs {
		if hosting.Handlers[i] != nil {
			return fmt.Errorf("%q has both a handler and a program: keep one", plan.Subscribers[i].Name)
		}
	}
	return err
}

func bySubscriber[T any](plan *schedule.Plan, what string, byName map[string]T) (map[int]T, error) {
	byIndex, unused := map[int]T{}, maps.Clone(byName)
	for i, subscriber := range plan.Subscribers {
		for _, name := range []string{subscriber.Group, subscriber.Name} {
			if value, ok := byName[name]; ok {
				byIndex[i] = value
				delete(unused, name)
			}
		}
	}
	if len(unused) > 0 {
		names := list.Map(plan.Scenario.Subscribers, func(s scenario.Subscriber) string { return s.Name })
		return nil, fmt.Errorf("there is a %s for %q, but the subscribers are %q", what, slices.Sorted(maps.Keys(unused))[0], names)
	}
	return byIndex, nil
}
