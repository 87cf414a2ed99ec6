// Package program runs a subscriber whose members are processes of a user's command.
//
//	lab ──publishes──> broker ──> processes ──receipts──> books
//	 └────── start, SIGTERM, SIGKILL, SIGSTOP ──┘
//
// A receipt says that an event took effect. It is a line of output, or a call to a stand-in
// for the program's downstream service. The broker is the second account: an event with no
// receipt is pending if the broker holds it, and dropped if the broker has settled it.
//
// The roster decides when members come and go, and the books give each event its outcome.
// This package carries out the first and informs the second.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/driver/live"
	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config is a user's program.
type Config struct {
	Command []string
	Shown   string         // the command, as a report gives it
	Done    *regexp.Regexp // nil for the stand-in
	Secrets []string       // that no report may hold

	Topic, Group string
	UseExisting  bool

	Wait    time.Duration // for events that do not come; zero follows the broker's timeout
	StartUp time.Duration // that it may take, beyond what any program is given

	Measure     bool   // find its capacity before the run
	FirstNumber uint64 // is added to each {{number}}

	// Either may be nil.
	Hint   func(string) // is told why a start is taking long
	Loaded func()       // is called, perhaps many times, once the first processes have all reached the broker
}

// Run is a program in one run. It implements [live.Program].
type Run struct {
	Config
	setup    live.ProgramSetup
	declared *scenario.Copy
	feed     feed.Feed
	layout   feed.Layout
	ids      ids
	bodies   bodies
	books    live.Witness

	outbox   chan *event
	begun    chan struct{}
	lifetime context.Context // ends when the run stops
	stop     context.CancelFunc
	serving  sync.WaitGroup // the members
	running  sync.WaitGroup // the stand-ins and the broker's clients

	mu           sync.Mutex // never held while the books are called
	epoch        time.Time
	members      map[int]*member
	instances    []*instance
	events       events
	probes       probes
	account      feed.Account // the latest
	lookedAt     time.Time    // when that was asked for
	timeout      time.Duration
	orders       int // that members have yet to carry out
	firstCalls   int // under way, for events that have had no other
	actedAt      time.Time
	rebalancedAt time.Time
	record       report.Program
}

// Open makes the program's topic. It starts no process.
func (c Config) Open(ctx context.Context, setup live.ProgramSetup) (live.Program, error) {
	host, ok := setup.Bus.(feed.Host)
	if !ok {
		return nil, fmt.Errorf("a program reads from a broker that takes acknowledgements (%w): "+
			"give --bus jetstream, kafka, or a URL that starts with kafka://, amqp://, jetstream:// or redis+streams://", errors.ErrUnsupported)
	}
	plan := setup.Plan
	r := &Run{
		Config: c, setup: setup, declared: &plan.Subscribers[setup.Subscriber], ids: newIDs(), bodies: newBodies(plan, setup.Subscriber),
		outbox: make(chan *event, maxBatch), begun: make(chan struct{}), members: map[int]*member{},
	}
	r.record = report.Program{Subscriber: r.declared.Name, Command: r.redact(c.Shown), Witness: report.Downstream}
	if c.Done != nil {
		r.record.Witness, r.record.Receipt = report.Lines, c.Done.String()
	}
	var err error
	r.feed, err = host.OpenFeed(ctx, feed.Spec{
		Subscriber: r.declared.Name, Topic: c.Topic, Group: c.Group, UseExisting: c.UseExisting,
		Partitions: cmp.Or(r.declared.Consume.Partitions, plan.MostMembers(setup.Subscriber)),
	})
	if err != nil {
		return nil, err
	}
	r.layout = r.feed.Layout()
	r.record.Broker, r.record.Partitions = r.layout.Broker, r.layout.Partitions
	r.events = events{open: map[schedule.Ref]*event{}, scopes: make([][]scope, len(plan.Streams)), readers: make([]*instance, r.lanes())}
	r.lifetime, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	return r, nil
}

// Witness says what its receipts are.
func (r *Run) Witness() report.Witness { return r.record.Witness }

// lanes counts the partitions, of which a queue has one.
func (r *Run) lanes() int { return max(1, r.layout.Partitions) }

// Begin implements [live.Program].
func (r *Run) Begin(epoch time.Time) {
	r.locked(func() { r.epoch, r.actedAt = epoch, epoch })
	r.running.Go(r.send)
	r.running.Go(r.watchBroker)
	close(r.begun)
}

func (r *Run) locked(step func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	step()
}

// unlocked lets go of the lock for a step.
func (r *Run) unlocked(step func()) {
	r.mu.Unlock()
	defer r.mu.Lock()
	step()
}

// at is an instant as a report gives it.
func (r *Run) at(t time.Time) report.Millis { return report.ToMillis(t.Sub(r.epoch)) }

// listed adds to one of a report's lists, unless that is full.
func listed[T any](list []T, item T) []T {
	if len(list) >= report.MaxListed {
		return list
	}
	return append(list, item)
}
