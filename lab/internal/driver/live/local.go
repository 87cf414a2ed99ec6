package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// flushLimit is how long the stores have for their last writes and reading back.
const flushLimit = 5 * time.Second

// Hosting says which subscribers run in this process, and with what.
type Hosting struct {
	Log         *schedule.Log // each subscriber is one of its readers
	Subscribers []int         // in Plan.Subscribers
	Run         string
	Observer    subscription.Observer
	Bus         bus.Bus               // nil for the built-in one
	Handlers    map[int]Handler       // by subscriber; any other has its service time
	Stores      map[int]mailbox.Store // by subscriber; any other has one in memory
}

// Local is the site of this process.
type Local struct {
	Hosting
	clock       clock
	envelopes   *schedule.Envelopes
	subscribers []*subscriber

	running, writing       sync.WaitGroup
	stopRunning, stopStore context.CancelFunc
}

// NewLocal subscribes to the bus and starts their goroutines. Their
// time stands still until Start. Close must be called, after Stop.
func NewLocal(ctx context.Context, hosting Hosting) (*Local, error) {
	l := &Local{Hosting: hosting}
	if l.Bus != nil || len(l.Handlers) > 0 || len(l.Stores) > 0 {
		l.envelopes = schedule.NewEnvelopes(l.Log.Plan)
	}
	// Once all have subscribed, only Stop ends their context: a reader may well select on it.
	running, stopRunning := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, stopRunning)()
	l.stopRunning = stopRunning
	for _, index := range l.Subscribers {
		s, err := l.newSubscriber(index)
		if err == nil && l.Bus != nil {
			err = l.subscribe(running, s, index)
		}
		if err != nil {
			stopRunning()
			return nil, fmt.Errorf("subscribing %q: %w", l.Log.Plan.Subscribers[index].Name, err)
		}
		l.subscribers = append(l.subscribers, s)
	}
	l.launch(running)
	return l, nil
}

func (l *Local) newSubscriber(index int) (_ *subscriber, err error) {
	s := &subscriber{host: newHost(&l.clock), envelopes: l.envelopes}
	s.host.arrive = s.arrive
	cfg := subscription.Config{Log: l.Log, Subscriber: index, Line: &s.host.line, Observer: l.Observer, OutsideBus: l.Bus != nil}
	_, cfg.Socket = l.Bus.(bus.Wired)
	if handler := l.Handlers[index]; handler != nil {
		s.workers = newWorkers(s.host, handler, l.envelopes)
		cfg.Calls = &s.workers.calls
	}
	if store := l.Stores[index]; store != nil {
		s.writer = &storeWriter{store: store, envelopes: l.envelopes, prefix: fmt.Sprintf("%s-%d-", l.Run, index), jobs: make(chan member.Job, 1)}
		cfg.Store = s.writer.start
	}
	if s.Subscription, err = subscription.New(cfg); err == nil && s.writer != nil {
		s.writer.member = s.Member()
	}
	return s, err
}

func (l *Local) subscribe(ctx context.Context, s *subscriber, index int) error {
	plan, end := l.Log.Plan, s.forBus()
	end.Topic, end.Options = plan.Scenario.Topic, override(plan.Scenario.BusOptions, plan.Subscribers[index].BusOptions)
	return GuardCall(OpenLimit, func() (err error) {
		s.labelled(ctx, func(ctx context.Context) { err = l.Bus.Subscribe(ctx, end) })()
		return err
	})
}

func override(all, own scenario.BusOptions) scenario.BusOptions {
	return scenario.BusOptions{
		PendingMessages: cmp.Or(own.PendingMessages, all.PendingMessages), PendingBytes: cmp.Or(own.PendingBytes, all.PendingBytes),
		SocketBuffer: cmp.Or(own.SocketBuffer, all.SocketBuffer), QoS: cmp.Or(own.QoS, all.QoS),
		ServerPendingBytes: all.ServerPendingBytes, WriteDeadline: all.WriteDeadline,
	}
}

func (l *Local) launch(running context.Context) {
	var writing context.Context
	writing, l.stopStore = context.WithCancel(context.WithoutCancel(running))
	for _, s := range l.subscribers {
		l.running.Go(s.labelled(running, s.host.run))
		if s.workers != nil {
			s.workers.start(s.Member().MaxWorkers(), func(life func(context.Context)) func() { return s.labelled(running, life) })
		}
		if s.writer != nil {
			l.writing.Go(s.labelled(writing, func(ctx context.Context) { s.writer.serve(ctx, s.host) }))
		}
	}
}

// Start implements Site.
func (l *Local) Start(epoch time.Time) {
	l.clock.epoch.Store(&epoch)
	for _, s := range l.subscribers {
		s.host.do(s.host.rearm)
	}
}

// Status implements Site.
func (l *Local) Status() Status {
	status := Nobody
	for _, s := range l.subscribers {
		s.host.do(func() {
			_, _, stuck := s.stuck(l.Log.Plan.Scenario.SLO.Progress)
			status = status.And(Status{Idle: s.Idle(), Seen: s.Seen(), Moved: s.LastMoved(), Excused: s.Excused(), Stuck: stuck})
		})
	}
	return status
}

// Stop implements Site.
func (l *Local) Stop(published uint32) (parties []report.Stuck) {
	for _, s := range l.subscribers {
		s.host.do(func() {
			doing, since, stuck := s.stuck(l.Log.Plan.Scenario.SLO.Progress)
			if outstanding := s.Outstanding(published); stuck || len(outstanding) > 0 {
				parties = append(parties, report.Stuck{
					Who: s.Name(), Doing: doing, Since: report.ToMillis(since), Waiting: !stuck, Outstanding: outstanding,
				})
			}
			s.host.stop()
			s.Stop()
		})
	}
	l.clock.stopped.Store(true)
	l.stopRunning()
	return parties
}

// Close implements Site. It leaves behind only goroutines that are stuck in a user's code.
func (l *Local) Close(closing subscription.Closing) map[int]subscription.Result {
	l.running.Wait()
	l.flushStores()
	goroutines := []*sync.WaitGroup{&l.writing}
	for _, s := range l.subscribers {
		if s.workers != nil {
			goroutines = append(goroutines, &s.workers.group)
		}
	}
	outwait(goroutines...)
	results := make(map[int]subscription.Result, len(l.subscribers))
	for i, s := range l.subscribers {
		h := s.host
		h.inbox.Drain(h.receive)
		h.mu.Lock()
		h.closed = true
		h.timer.Stop()
		results[l.Subscribers[i]] = s.Close(closing)
		h.mu.Unlock()
	}
	return results
}

func (l *Local) flushStores() {
	busy := func(s *subscriber) (busy bool) {
		s.host.do(func() { _, busy = s.Member().StoreBusy() })
		return busy
	}
	for limit := time.Now().Add(flushLimit); slices.ContainsFunc(l.subscribers, busy) && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
	l.stopStore()
}
