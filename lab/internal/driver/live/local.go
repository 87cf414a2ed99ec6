package live

import (
	"cmp"
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/fanout"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/station"
	"github.com/pressurelab/pressurelab/lab/mailbox"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// flushLimit is how long the stores have for their last writes and reading back.
const flushLimit = 5 * time.Second

// Hosting says which subscribers run in this process, and with what.
type Hosting struct {
	Log      *schedule.Log // each member is one of its readers
	Members  []int
	Run      string
	Observer station.Observer
	Bus      bus.Bus               // nil for the built-in one
	Handlers map[int]Handler       // by member; any other has its service time
	Stores   map[int]mailbox.Store // by member; any other has one in memory
	Bare     bool                  // see station.Config
}

// Local is the site of this process.
type Local struct {
	Hosting
	clock     clock
	envelopes *schedule.Envelopes
	hosts     []*host // as Members

	running, keeping       sync.WaitGroup
	stopRunning, stopStore context.CancelFunc
}

// NewLocal subscribes the members to the bus and starts their goroutines. Their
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
	for _, member := range l.Members {
		h, err := l.newHost(member)
		if err == nil && l.Bus != nil {
			err = l.subscribe(running, h, member)
		}
		if err != nil {
			stopRunning()
			return nil, fmt.Errorf("subscribing %q: %w", l.Log.Plan.Members[member].Name, err)
		}
		l.hosts = append(l.hosts, h)
	}
	l.launch(running)
	return l, nil
}

func (l *Local) newHost(member int) (*host, error) {
	_, socket := l.Bus.(bus.Wired)
	handler, store := l.Handlers[member], l.Stores[member]
	st, err := station.New(station.Config{
		Log: l.Log, Member: member, Observer: l.Observer, Bare: l.Bare,
		OutsideBus: l.Bus != nil, Socket: socket, Handler: handler != nil, Store: store != nil,
	})
	if err != nil {
		return nil, err
	}
	h := &host{
		clock: &l.clock, envelopes: l.envelopes, station: st,
		inbox: fanout.NewInbox[schedule.Message](), timer: time.NewTimer(never),
	}
	h.workers.idle.L = &h.mu
	if handler != nil {
		h.workers.handler, h.workers.calledAt = handler, slices.Repeat([]time.Duration{never}, st.MaxWorkers())
	}
	if store != nil {
		h.keeper = &keeper{
			store: store, envelopes: l.envelopes,
			prefix: fmt.Sprintf("%s-%d-", l.Run, member), jobs: make(chan station.Job, 1),
		}
	}
	return h, nil
}

// subscribe labels its goroutine, so that those which the bus starts inherit the name.
func (l *Local) subscribe(ctx context.Context, h *host, member int) error {
	plan, s := l.Log.Plan, h.subscriber()
	s.Topic, s.Options = plan.Scenario.Topic, override(plan.Scenario.BusOptions, plan.Members[member].BusOptions)
	return GuardCall(OpenLimit, func() (err error) {
		h.labelled(ctx, func(ctx context.Context) { err = l.Bus.Subscribe(ctx, s) })()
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

func (h *host) labelled(ctx context.Context, work func(context.Context)) func() {
	return func() { pprof.Do(ctx, pprof.Labels("subscriber", h.station.Name()), work) }
}

func (l *Local) launch(running context.Context) {
	var keeping context.Context
	keeping, l.stopStore = context.WithCancel(context.WithoutCancel(running))
	for _, h := range l.hosts {
		l.running.Go(h.labelled(running, h.run))
		for worker := range h.workers.calledAt {
			h.workers.group.Go(h.labelled(running, func(ctx context.Context) { h.work(ctx, worker) }))
		}
		if h.keeper != nil {
			l.keeping.Go(h.labelled(keeping, h.keep))
		}
	}
}

// Start implements Site.
func (l *Local) Start(epoch time.Time) {
	if !l.Bare {
		l.clock.epoch.Store(&epoch)
	}
	for _, h := range l.hosts {
		h.do(func(time.Duration) { h.wakeAt = never })
	}
}

// Status implements Site.
func (l *Local) Status() Status {
	status := Nobody
	for _, h := range l.hosts {
		h.do(func(now time.Duration) {
			_, _, stuck := h.stuck(now, l.Log.Plan.Scenario.SLO.Progress)
			st := h.station
			status = status.And(Status{Idle: st.Idle(), Seen: st.Seen(), Moved: st.LastMoved(), Excused: st.Excused(now), Stuck: stuck})
		})
	}
	return status
}

// stuck says what, if anything, the host has waited on for longer than the limit.
func (h *host) stuck(now, limit time.Duration) (doing string, since time.Duration, stuck bool) {
	if len(h.workers.calledAt) > 0 {
		if since = slices.Min(h.workers.calledAt); since < now-limit-h.station.Service() {
			return "in its handler", since, true
		}
	}
	if since, busy := h.station.StoreBusy(); busy && since < now-limit {
		return "waiting for its store", since, true
	}
	return "waiting for events", h.station.LastMoved(), false
}

// Stop implements Site.
func (l *Local) Stop(published uint32) (parties []report.Stuck) {
	for _, h := range l.hosts {
		h.do(func(now time.Duration) {
			doing, since, stuck := h.stuck(now, l.Log.Plan.Scenario.SLO.Progress)
			if outstanding := h.station.Outstanding(published); stuck || len(outstanding) > 0 {
				parties = append(parties, report.Stuck{
					Who: h.station.Name(), Doing: doing, Since: report.ToMillis(since), Waiting: !stuck, Outstanding: outstanding,
				})
			}
			h.stop()
		})
	}
	l.clock.stopped.Store(true)
	l.stopRunning()
	return parties
}

// Close implements Site. It leaves behind only goroutines that are stuck in a user's code.
func (l *Local) Close(closing station.Closing) map[int]station.Result {
	l.running.Wait()
	l.flushStores()
	goroutines := []*sync.WaitGroup{&l.keeping}
	for _, h := range l.hosts {
		goroutines = append(goroutines, &h.workers.group)
	}
	outwait(goroutines...)
	results := make(map[int]station.Result, len(l.hosts))
	for i, h := range l.hosts {
		h.inbox.Drain(h.receive)
		h.mu.Lock()
		h.closed = true
		h.timer.Stop()
		results[l.Members[i]] = h.station.Close(closing)
		h.mu.Unlock()
	}
	return results
}

func (l *Local) flushStores() {
	busy := func(h *host) (busy bool) {
		h.do(func(time.Duration) { _, busy = h.station.StoreBusy() })
		return busy
	}
	for limit := time.Now().Add(flushLimit); slices.ContainsFunc(l.hosts, busy) && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
	l.stopStore()
}
