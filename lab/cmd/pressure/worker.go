package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/worker"
)

type workerCommand struct {
	Join  string `required:"" placeholder:"URL" help:"The NATS server that the run uses as its bus."`
	Name  string `placeholder:"NAME" help:"What reports call this worker (default: its host and process ID)."`
	Store string `placeholder:"DIR|URL" help:"A folder of its own for durable commands, or the JetStream server of a run whose --store is not its --bus."`
}

func (workerCommand) Help() string {
	return `A worker serves one run after another until it is stopped. It takes a scenario from a run, and never a path, an address or a command.

Examples:

	pressure worker --join nats://localhost:4222
	pressure --profile sustained-60s --bus nats://localhost:4222 --workers 1`
}

func (cmd workerCommand) Run(ctx context.Context, c *console) error {
	store, err := parseStore(cmd.Store)
	if err != nil {
		return err
	}
	if store.jetStream == worker.Embedded {
		return errors.New("a worker starts no server: give --store a folder, or the URL of one")
	}
	return worker.Serve(ctx, worker.Config{
		URL: cmd.Join, Name: cmd.Name, StoreDir: store.dir, StoreURL: store.jetStream,
		Log: slog.New(slog.NewTextHandler(c.stderr, nil)),
	})
}

// localWorkerCommand is what --local-workers starts.
type localWorkerCommand struct{}

func (localWorkerCommand) Run(ctx context.Context) error {
	signal.Ignore(syscall.SIGHUP) // the run gets it too, and needs this worker's figures
	return worker.ServeParent(ctx)
}

// placement puts a run's subscribers on workers, with the bus and store that they use.
func (f rigFlags) placement(s store) (lab.Option, error) {
	p := worker.Placement{Bus: strings.TrimSpace(f.Bus), JetStream: s.jetStream}
	if p.Bus == "" || strings.EqualFold(p.Bus, worker.Embedded) {
		p.Bus = worker.Embedded
	}
	switch {
	case s.dir != "":
		return nil, errors.New("workers cannot share the run's folder: leave out --store, or give it JetStream")
	case p.Bus != worker.Embedded && !isNATS(p.Bus):
		return nil, errors.New("workers need NATS: give --bus a URL that starts with nats:// or tls://")
	case f.Workers != nil && (p.Bus == worker.Embedded || p.JetStream == worker.Embedded):
		return nil, errors.New("--workers cannot find an embedded server: use the URL that they joined, as in --bus nats://localhost:4222, or --local-workers")
	case f.Workers != nil:
		p.Workers = *f.Workers
	default:
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		p.Workers, p.Command = *f.LocalWorkers, []string{self, "local-worker"}
	}
	return worker.Place(p), nil
}
