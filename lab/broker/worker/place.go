package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pressurelab/pressurelab/lab"
	"github.com/pressurelab/pressurelab/lab/broker/internal/address"
	"github.com/pressurelab/pressurelab/lab/broker/natsbus"
	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/launch"
	"github.com/pressurelab/pressurelab/lab/internal/model/system"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Embedded, as a [Placement]'s Bus or JetStream, is a server that the run starts on
// loopback. Only the workers that the run starts can find it.
const Embedded = "nats"

const (
	defaultWait = 30 * time.Second
	maxWorkers  = 256
)

// Placement says which workers a run uses.
type Placement struct {
	// Workers is how many, up to 256. The subscribers are dealt to them in turn, and
	// a run with fewer subscribers takes only as many workers.
	Workers int

	// Bus is the URL of the NATS server that the workers join, or [Embedded], which
	// is the default.
	Bus string

	// Command is a program and its arguments, which must lead it to [ServeParent].
	// The run starts its workers from it, and ends them. Without one, the run hires
	// workers that are waiting in [Serve].
	Command []string

	// JetStream is where workers keep durable classes: the URL of a server, or
	// [Embedded] for one that syncs every write. If it is empty, each worker uses a
	// bbolt store of its own. A hired worker is never sent the URL: unless it is the
	// bus's, the worker uses its own [Config.StoreURL].
	JetStream string

	// Wait is how long the workers have to come. The default is 30 seconds.
	Wait time.Duration
}

// Place puts all of a run's subscribers on workers, and makes p.Bus the run's bus.
//
// The run's process then has no subscribers, so the run refuses a handler, a store
// or a store's folder of its own, and a policy with admit: publisher.
func Place(p Placement) lab.Option {
	p.Bus, p.JetStream, p.Wait = cmp.Or(tidy(p.Bus), Embedded), tidy(p.JetStream), cmp.Or(p.Wait, defaultWait)
	return func(s *launch.Settings) {
		if s.Recruit = p.recruit; s.Bus == nil {
			s.Bus = p.openBus
		}
	}
}

func tidy(server string) string {
	if server = strings.TrimSpace(server); strings.EqualFold(server, Embedded) {
		return Embedded
	}
	return server
}

func (p Placement) check() error {
	if p.Workers < 1 || p.Workers > maxWorkers {
		return fmt.Errorf("a run takes from 1 to %d workers, not %d", maxWorkers, p.Workers)
	}
	for _, server := range []string{p.Bus, p.JetStream} {
		if server == Embedded && len(p.Command) == 0 {
			return errors.New("workers elsewhere cannot reach an embedded NATS server: give a server's URL, or use local workers")
		}
		if server != Embedded && server != "" {
			if err := checkURL(server); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p Placement) openBus(ctx context.Context, setup bus.Setup) (bus.Bus, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if p.Bus == Embedded {
		return natsbus.Embedded()(ctx, setup)
	}
	return natsbus.Opener(p.Bus)(ctx, setup)
}

// locate finds the server of the run's bus, which another option may have chosen.
func (p Placement) locate(b bus.Bus) (url string, err error) {
	if embedded, ok := b.(interface{ URL() string }); ok && p.Bus == Embedded {
		return embedded.URL(), nil
	}
	if named, ok := b.(fmt.Stringer); ok && named.String() == "NATS at "+address.Redact(p.Bus) {
		return p.Bus, nil
	}
	return "", errors.New("the run's bus is not the NATS server that its workers join")
}

func (p Placement) recruit(ctx context.Context, a launch.Assignment) (launch.Fleet, error) {
	url, err := p.locate(a.Bus)
	if err = cmp.Or(p.check(), err, checkApart(a.Plan.Scenario)); err != nil {
		return nil, err
	}
	l, err := dial(url)
	if err != nil {
		return nil, err
	}
	f := &fleet{Assignment: a, link: l}
	if err := p.muster(ctx, f, url); err != nil {
		f.Release(nil)
		return nil, err
	}
	return f, nil
}

// checkApart refuses what would have to cross from one process to another.
func checkApart(s scenario.Scenario) error {
	for _, class := range s.Classes {
		switch {
		case class.From != "":
			return fmt.Errorf("class %q is from a stage, and the books of what a stage owes cannot cross processes: run it without workers", class.Name)
		case class.Resend != nil:
			return fmt.Errorf("class %q has resend, and its sender cannot hear of a completion in another process: run it without workers", class.Name)
		}
	}
	for _, sub := range s.Subscribers {
		if sub.Consume != nil {
			return fmt.Errorf("subscriber %q has consume, so its members stay in one process, on a queue, and workers use plain NATS: run it without workers", sub.Name)
		}
		for _, class := range s.Classes {
			if sub.Policy[class.Name].Admit == scenario.ByPublisher {
				return fmt.Errorf("%q has admit: publisher for %q, but the publisher cannot write to a worker's store: remove it, or run without workers", sub.Name, class.Name)
			}
		}
	}
	return nil
}

func (p Placement) muster(ctx context.Context, f *fleet, url string) (err error) {
	wanted, pool := min(p.Workers, len(system.Sets(f.Plan))), anyone
	if wanted < p.Workers {
		f.notes = append(f.notes, fmt.Sprintf("there are subscribers for only %d of the %d workers", wanted, p.Workers))
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if len(p.Command) > 0 {
		pool = f.Run
		if f.brood, err = p.spawn(wanted, briefing{URL: url, Pool: pool}, giveUp); err != nil {
			return err
		}
	}
	if err := f.hire(ctx, pool, wanted, p.Wait); err != nil {
		return fmt.Errorf("waiting for workers on NATS at %s: %w", address.Redact(url), err)
	}
	return f.deploy(ctx, p.order(f.Plan.Scenario))
}

func (p Placement) order(s scenario.Scenario) order {
	if p.Bus == Embedded {
		// The run has applied these, and a worker would report that it could not.
		s.BusOptions.ServerPendingBytes, s.BusOptions.WriteDeadline = 0, 0
	}
	o := pack(s)
	switch {
	case p.JetStream == "":
		o.Storage = ownFile
	case p.JetStream == p.Bus && p.Bus != Embedded:
		o.Storage = busJetStream
	default:
		o.Storage = otherJetStream
	}
	return o
}
