package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// rigFlags say what a scenario runs on.
type rigFlags struct {
	Clock        string `placeholder:"real|sim" help:"sim is exact, repeatable and takes a moment (default: real)."`
	Bus          string `placeholder:"local|nats|URL" help:"nats or jetstream starts a server in this process, and kafka an imitation of one; a URL is nats://, redis://, mqtt://, jetstream://, amqp://, redis+streams:// or kafka:// (default: local)."`
	Store        string `placeholder:"DIR|nats|URL" help:"Where durable commands go; nats and nats:// are JetStream (default: a temporary folder)."`
	Workers      *int   `xor:"workers" placeholder:"N" help:"Place the subscribers on N workers that have joined the bus, a NATS server."`
	LocalWorkers *int   `xor:"workers" placeholder:"N" help:"Start N worker processes here and place the subscribers on them; implies --bus nats."`
	MaxMemory    string `placeholder:"SIZE" help:"Stop with a partial report when the live heap passes this, such as 2GiB; 0 is no limit (default: a third of the machine's memory)."`

	Handlers handlerFlags  `embed:""`
	Programs programsFlags `embed:""`
}

// A rig runs scenarios as the flags ask, and shows their progress.
type rig struct {
	console *console
	sim     bool
	inStudy bool  // the runs' own reports are not printed
	store   store // that of this process, so none with workers
	awaited int   // workers that must join
	options []lab.Option

	handlers handlers
}

// rig checks the flags. It opens nothing: each run has a bus and a store of its own.
func (f rigFlags) rig(c *console) (*rig, error) {
	r := &rig{console: c}
	ownBus := f.Bus != "" && !strings.EqualFold(f.Bus, report.LocalBus)
	onWorkers := f.Workers != nil || f.LocalWorkers != nil
	switch report.Clock(strings.ToLower(f.Clock)) {
	case report.Real, "":
	case report.Sim:
		r.sim = true
		if ownBus || f.Store != "" || onWorkers {
			return nil, errors.New("--clock sim models its own bus and store in one process: leave out --bus, --store and workers, or use --clock real")
		}
	default:
		return nil, fmt.Errorf("--clock %q: choose real or sim", f.Clock)
	}

	limit, err := memoryLimit(f.MaxMemory)
	if err != nil {
		return nil, fmt.Errorf("--max-memory: %w", err)
	}
	r.options = append(r.options, lab.WithMaxMemory(int64(limit)))
	if r.handlers, err = f.Handlers.parse(!r.sim && !onWorkers); err != nil {
		return nil, err
	}
	programs, err := f.Programs.options(c, f.Bus, !r.sim && !onWorkers)
	if err != nil {
		return nil, err
	}
	r.options = append(r.options, programs...)
	store, err := parseStore(f.Store)
	if err != nil {
		return nil, err
	}
	if onWorkers {
		place, err := f.placement(store)
		if err != nil {
			return nil, err
		}
		r.options = append(r.options, place)
		if f.Workers != nil {
			r.awaited = *f.Workers
		}
		return r, nil
	}
	r.store = store
	if ownBus {
		open, err := broker.Opener(f.Bus)
		if err != nil {
			return nil, fmt.Errorf("--bus: %w", err)
		}
		r.options = append(r.options, lab.WithBusOpener(open))
	}
	return r, nil
}

// memoryLimit defaults to a third of the machine, since the collector lets the heap
// grow to twice what is live.
func memoryLimit(flag string) (scenario.Size, error) {
	if flag != "" {
		return scenario.ParseSize(flag)
	}
	memory, err := memlimit.FromSystem()
	if err != nil {
		return 0, fmt.Errorf("give a size, since the machine's memory is unknown: %w", err)
	}
	if container, err := memlimit.FromCgroup(); err == nil {
		memory = min(memory, container)
	}
	return scenario.Size(memory / 3), nil
}

// announce says what is going on, unless it is over in a moment.
func (r *rig) announce(step string) {
	if !r.sim {
		fmt.Fprintln(r.console.stderr, step)
	}
}

// remark says what the text of a brief report or of a study would leave unsaid,
// such as that a store still holds commands.
func (r *rig) remark(result *lab.Report) {
	if r.inStudy || result.Scenario.Report == scenario.Brief {
		for _, note := range result.Notes {
			fmt.Fprintf(r.console.stderr, "note: %q\n", note)
		}
		for i := 0; len(result.Programs) > 0 && i < len(result.Warnings); i++ { // one says what a PASS takes on trust
			fmt.Fprintln(r.console.stderr, "warning:", result.Warnings[i])
		}
	}
	if result.Stacks != "" {
		fmt.Fprintf(r.console.stderr, "The run got stuck. Its goroutines were here:\n\n%s\n", result.Stacks)
	}
}

// run is [lab.Run] or [lab.Simulate], with all that the flags add.
func (r *rig) run(ctx context.Context, s lab.Scenario, options ...lab.Option) (*lab.Report, error) {
	options = append(options, r.options...)
	if r.sim {
		return lab.Simulate(ctx, s, options...)
	}
	resolved, err := s.Resolve()
	if err != nil {
		return nil, err
	}
	stores, closeStores, err := r.store.open()
	if err != nil {
		return nil, err
	}
	defer closeStores()
	if r.awaited > 0 {
		r.announce(fmt.Sprintf("waiting for workers: %d", r.awaited))
	}
	progress := showProgress(r.console.stderr, columns(r.console.stderr), resolved)
	result, err := r.handlers.run(ctx, resolved, append(options, stores, lab.WithTelemetry(progress.hub, 0))...)
	progress.stop()
	if err == nil {
		r.remark(result)
	}
	return result, err
}
