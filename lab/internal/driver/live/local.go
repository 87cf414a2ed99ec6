package live

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/internal/model/system"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
)

// flushLimit is how long the stores have for their last writes and reading back.
const flushLimit = 5 * time.Second

// Hosting says which subscribers run in this process, and with what.
type Hosting struct {
	Log         *schedule.Log // with their Plan.Readers
	Subscribers []int         // in Plan.Subscribers: whole sets, in order
	Run         string
	Observer    books.Observer
	Bus         bus.Bus               // nil for the built-in one
	Handlers    map[int]Handler       // by subscriber; any other has its service time
	Programs    map[int]ProgramOpener // by subscriber; any other has the lab's own members
	Stores      map[int]mailbox.Store // by subscriber; any other has one in memory
}

// Local is the site of this process.
type Local struct {
	Hosting
	clock       clock
	envelopes   *schedule.Envelopes
	hosts       []*hosted
	subscribers []*subscriber
	programs    []*programClient

	outlets  []*outlet
	inFlight []*atomic.Uint64     // of each publisher, and then each outlet
	failed   atomic.Pointer[call] // of an outlet

	lifetime               context.Context
	patience               context.Context // ends when an interrupted run will wait for nobody any longer
	running                sync.WaitGroup
	calling, publishing    sync.WaitGroup // which may be in a user's code
	stopRunning, stopStore context.CancelFunc
}

// NewLocal subscribes to the bus and starts their goroutines. Their
// time stands still until Start. Close must be called, after Stop.
func NewLocal(ctx context.Context, hosting Hosting) (*Local, error) {
	l := &Local{Hosting: hosting, patience: context.Background()}
	if l.Bus != nil || len(l.Handlers) > 0 || len(l.Stores) > 0 {
		l.envelopes = schedule.NewEnvelopes(l.Log.Plan)
	}
	for range l.Log.Plan.Publishers() {
		l.inFlight = append(l.inFlight, new(atomic.Uint64))
	}
	// Once all have subscribed, only Stop ends their context: a reader may well select on it.
	l.lifetime, l.stopRunning = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, l.stopRunning)()
	err := l.openHosts()
	if err == nil && l.Bus != nil {
		err = l.connect()
	}
	if err == nil {
		err = l.awaitPrograms(ctx)
	}
	if err != nil {
		l.stopRunning()
		l.closePrograms(context.WithoutCancel(ctx))
		return nil, err
	}
	l.launch()
	return l, nil
}

func (l *Local) openHosts() (err error) {
	for _, set := range system.Sets(l.Log.Plan) {
		if _, here := slices.BinarySearch(l.Subscribers, set.Subscribers[0]); !here {
			continue
		}
		h := &hosted{host: newHost(&l.clock)}
		h.arrive = h.deliver
		for _, index := range set.Subscribers {
			s := &subscriber{local: l, host: h.host, index: index, declared: &l.Log.Plan.Subscribers[index]}
			if h.subscribers = append(h.subscribers, s); l.Programs[index] != nil {
				if s.program, err = l.openProgram(s); err != nil {
					return err
				}
			} else if l.Bus != nil && s.declared.Consume != nil {
				if s.client, err = l.newGroupClient(l.lifetime, s); err != nil {
					return err
				}
			}
		}
		cfg := system.Config{Log: l.Log, Subscribers: set.Subscribers, Line: &h.line, Equip: func(cfg *subscription.Config) {
			at, _ := slices.BinarySearch(set.Subscribers, cfg.Subscriber)
			l.equip(h.subscribers[at], cfg)
		}}
		if l.Bus != nil {
			cfg.NewOutlet = func() *system.Outlet { return l.newOutlet(h.host) }
		}
		if h.System, err = system.New(cfg); err != nil {
			return err
		}
		for i, s := range h.subscribers {
			s.Subscription = h.Subscriptions[i]
		}
		l.hosts, l.subscribers = append(l.hosts, h), append(l.subscribers, h.subscribers...)
	}
	slices.SortFunc(l.subscribers, func(a, b *subscriber) int { return a.index - b.index })
	return nil
}

func (l *Local) equip(s *subscriber, cfg *subscription.Config) {
	cfg.Observer, cfg.OutsideBus, cfg.Envelopes = l.Observer, l.Bus != nil, l.envelopes
	_, cfg.Socket = l.Bus.(bus.Wired)
	_, cfg.Linked = l.Bus.(bus.Linked)
	if s.client != nil {
		cfg.Client = s.client
	}
	if s.program != nil {
		cfg.Processes = s.program.Program
	}
	if handler := l.Handlers[s.index]; handler != nil {
		s.workers = newWorkers(s.host, handler, l.envelopes)
		s.workers.effect, cfg.Calls = func(m schedule.Message) { s.Books.Effect(m) }, &s.workers.calls
	}
	if store := l.Stores[s.index]; store != nil {
		s.writer = newStoreWriter(store, l.envelopes, fmt.Sprintf("%s-%d-", l.Run, s.index), l.Log.Plan.MostMembers(s.index))
		cfg.Store = s.writer.start
	}
}

// connect makes every group before anyone subscribes or joins, so that a bus knows
// from the start which topics it must keep.
func (l *Local) connect() error {
	for _, s := range l.subscribers {
		if s.client != nil {
			if err := s.client.create(); err != nil {
				return fmt.Errorf("making the group %q: %w", s.Name(), err)
			}
		}
	}
	for _, s := range l.subscribers {
		var err error
		if s.client != nil {
			err = s.client.joinFirst()
		} else if s.program == nil {
			err = s.subscribe(l.lifetime)
		}
		if err != nil {
			return fmt.Errorf("subscribing %q: %w", s.Name(), err)
		}
	}
	return nil
}

func (l *Local) launch() {
	var writing context.Context
	writing, l.stopStore = context.WithCancel(context.WithoutCancel(l.lifetime))
	for _, h := range l.hosts {
		l.running.Go(h.subscribers[0].labelled(l.lifetime, h.run))
	}
	for _, o := range l.outlets {
		l.publishing.Go(func() { o.run(l.lifetime) })
	}
	for _, s := range l.subscribers {
		if s.workers != nil {
			count := l.Log.Plan.MostWorkers(s.index) * l.Log.Plan.MostMembers(s.index)
			s.workers.start(count, func(life func(context.Context)) func() { return s.labelled(l.lifetime, life) })
		}
		if s.writer != nil {
			l.calling.Go(s.labelled(writing, func(ctx context.Context) { s.writer.serve(ctx, s.host) }))
		}
		if s.client != nil {
			s.client.start()
		}
	}
}

// Start implements Site.
func (l *Local) Start(epoch time.Time) {
	l.clock.start(epoch)
	l.running.Go(func() { l.clock.keepBeating(l.lifetime) })
	for _, p := range l.programs {
		p.Begin(epoch)
	}
	for _, h := range l.hosts {
		h.do(h.rearm)
	}
	for _, s := range l.subscribers {
		if s.session != nil && len(l.Log.Plan.Receptions[s.index].Away) > 0 {
			l.calling.Go(s.labelled(l.lifetime, s.keepAbsences))
		}
		if pinger, ok := l.Stores[s.index].(mailbox.Pinger); ok {
			l.calling.Go(s.labelled(l.lifetime, func(ctx context.Context) { s.watchStore(ctx, pinger) }))
		}
	}
}

// Status implements Site. It looks at a whole system at once, or an event could slip
// unseen from one stage to the next.
func (l *Local) Status() Status {
	status := Nobody
	_, status.Paused = l.clock.read()
	for _, h := range l.hosts {
		h.do(func() {
			idle, awaiting := h.Idle(), h.Awaiting()
			for _, s := range h.subscribers {
				if s.program != nil {
					status = status.And(s.program.status(idle, awaiting))
					continue
				}
				_, _, stuck := s.stuck(l.Log.Plan.Scenario.SLO.Progress)
				status = status.And(Status{Idle: idle, Seen: s.Books.Seen(), Moved: s.Books.LastMoved(), Excused: awaiting || s.Excused(), Stuck: stuck})
			}
		})
	}
	return status
}

// halt frees the hosts that have more to do than an interrupt can wait for.
func (l *Local) halt() {
	for _, h := range l.hosts {
		h.line.Halt()
	}
}

// Stop implements Site.
func (l *Local) Stop(published uint32) (parties []report.Stuck) {
	for _, h := range l.hosts {
		h.do(func() {
			for _, s := range h.subscribers {
				doing, since, stuck := s.stuck(l.Log.Plan.Scenario.SLO.Progress)
				if outstanding := s.Books.Outstanding(published); stuck || len(outstanding) > 0 {
					parties = append(parties, report.Stuck{
						Who: s.Name(), Doing: doing, Since: report.ToMillis(since), Waiting: !stuck, Outstanding: outstanding,
					})
				}
			}
		})
	}
	// Only now, since stopping one host may free a publisher that then serves the next.
	for _, h := range l.hosts {
		h.do(func() {
			h.stop()
			h.Stop()
		})
	}
	l.clock.stopped.Store(true)
	l.stopRunning()
	return parties
}

// takeStock comes between Stop and the closing of the bus.
func (l *Local) takeStock() (notes []string) {
	for _, s := range l.subscribers {
		if s.client != nil {
			notes = append(notes, s.client.takeStock()...)
		}
	}
	return notes
}

// Close implements Site. It leaves behind only goroutines that are stuck in a user's code.
func (l *Local) Close(closing books.Closing) map[int]books.Result {
	l.running.Wait()
	l.flushStores()
	goroutines := []*sync.WaitGroup{&l.calling}
	for _, s := range l.subscribers {
		if s.workers != nil {
			goroutines = append(goroutines, &s.workers.group)
		}
	}
	l.outwait(goroutines...)
	results := make(map[int]books.Result, len(l.subscribers))
	for _, h := range l.hosts {
		h.inbox.Drain(h.receive)
		h.mu.Lock()
		h.closed = true
		h.timer.Stop()
		for _, s := range h.subscribers {
			results[s.index] = s.Close(closing)
		}
		h.mu.Unlock()
	}
	return results
}

func (l *Local) flushStores() {
	busy := func(s *subscriber) (busy bool) {
		s.host.do(func() {
			for m := range s.Roster.Members {
				_, working := m.StoreBusy()
				busy = busy || working
			}
		})
		return busy
	}
	for limit := time.Now().Add(flushLimit); slices.ContainsFunc(l.subscribers, busy) && time.Now().Before(limit) && l.patience.Err() == nil; {
		time.Sleep(time.Millisecond)
	}
	l.stopStore()
}
