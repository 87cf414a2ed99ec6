package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// rigFlags say what a scenario runs on.
type rigFlags struct {
	Clock     string `default:"real" placeholder:"real|sim" help:"sim is exact, repeatable and takes a moment (default: real)."`
	Bus       string `placeholder:"local|nats|URL" help:"nats starts a server in this process; a URL is nats://, redis:// or mqtt:// (default: local)."`
	Store     string `placeholder:"DIR|nats|URL" help:"Where durable commands go; nats and nats:// are JetStream (default: a temporary folder)."`
	MaxMemory string `placeholder:"SIZE" help:"Stop with a partial report when the live heap passes this, such as 2GiB; 0 is no limit (default: a third of the machine's memory)."`
}

// A rig runs scenarios as the flags ask, and shows their progress.
type rig struct {
	console *console
	sim     bool
	store   store
	options []lab.Option
}

// rig checks the flags. It opens nothing: each run has a bus and a store of its own.
func (f rigFlags) rig(c *console) (*rig, error) {
	r := &rig{console: c}
	ownBus := f.Bus != "" && !strings.EqualFold(f.Bus, report.LocalBus)
	switch report.Clock(strings.ToLower(f.Clock)) {
	case report.Real:
	case report.Sim:
		r.sim = true
		if ownBus || f.Store != "" {
			return nil, errors.New("--clock sim models its own bus and store: leave out --bus and --store, or use --clock real")
		}
	default:
		return nil, fmt.Errorf("--clock %q: choose real or sim", f.Clock)
	}

	limit, err := memoryLimit(f.MaxMemory)
	if err != nil {
		return nil, fmt.Errorf("--max-memory: %w", err)
	}
	r.options = append(r.options, lab.WithMaxMemory(int64(limit)))
	if ownBus {
		open, err := broker.Opener(f.Bus)
		if err != nil {
			return nil, fmt.Errorf("--bus: %w", err)
		}
		r.options = append(r.options, lab.WithBusOpener(open))
	}
	r.store, err = parseStore(f.Store)
	return r, err
}

// memoryLimit defaults to a third of the machine, since the collector lets the heap
// grow to twice what is live.
func memoryLimit(flag string) (scenario.Size, error) {
	if flag != "" {
		return scenario.ParseSize(flag)
	}
	machine, err := mem.VirtualMemory()
	if err != nil {
		return 0, fmt.Errorf("give a size, since the machine's memory is unknown: %w", err)
	}
	return scenario.Size(machine.Total / 3), nil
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
	stores, closeStores, err := r.store()
	if err != nil {
		return nil, err
	}
	defer closeStores()
	progress := showProgress(r.console.stderr, resolved)
	defer progress.stop()
	return lab.Run(ctx, resolved, append(options, stores, lab.WithTelemetry(progress.hub, 0))...)
}
