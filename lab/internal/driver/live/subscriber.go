package live

import (
	"cmp"
	"context"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/internal/model/system"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// hosted is a system on its host.
type hosted struct {
	*host
	*system.System
	subscribers []*subscriber
	prompt      bool // nothing but the lab itself can delay an arrival
}

func (h *hosted) deliver(messages []schedule.Message) {
	for i := range messages {
		h.Deliver(&messages[i])
		h.line.Advance(h.line.Now)
	}
	for i := 0; h.prompt && i < len(h.subscribers); i++ {
		h.subscribers[i].Books.ArrivedLate(h.line.Now - messages[0].Due)
	}
}

// subscriber is a subscription with what the driver runs for it. What changes is under
// the host's lock.
type subscriber struct {
	*subscription.Subscription
	local    *Local
	host     *host
	index    int // in Plan.Subscribers
	declared *scenario.Copy

	workers *workers       // nil for a service time
	writer  *storeWriter   // nil for the model's store
	client  *groupClient   // nil unless it shares an outside queue
	session *session       // nil unless it subscribes to an outside bus
	program *programClient // nil unless its members are a user's processes
	spare   *blockedSend   // so that sending allocates nothing
}

// blockedSend is a goroutine that waits for room.
type blockedSend struct {
	*subscriber
	released chan struct{}
}

func (b *blockedSend) Release() {
	b.released <- struct{}{}
	b.spare = b
}

// send makes one arrival, and waits for as long as there is no room. The end of the
// run lets every sender go.
func (s *subscriber) send(arrive func(backlog.Sender) (blocked bool)) {
	var (
		sender         *blockedSend
		blocked, slept bool
	)
	s.host.do(func() {
		if sender, s.spare = s.spare, nil; sender == nil || len(sender.released) > 0 { // its last user has yet to hear
			sender = &blockedSend{s, make(chan struct{}, 1)}
		}
		if blocked = arrive(sender); !blocked {
			s.spare = sender
		}
		slept = blocked && len(sender.released) == 0
	})
	if blocked {
		<-sender.released
	}
	// Only a service time is paced against the schedule, and so can make up for a late waking.
	if slept && s.workers == nil {
		s.host.mu.Lock()
		defer s.host.mu.Unlock()
		s.Admission.Resumed(s.host.clock.now())
	}
}

func (s *subscriber) topics() []string {
	return s.local.Log.Plan.Scenario.TopicsOf(s.declared.Subscriber)
}

// forBus is the subscriber as an outside bus sees it, but for its Topic and Deliver.
func (s *subscriber) forBus() bus.Subscriber {
	h := s.host
	return bus.Subscriber{
		Name: s.Name(), Link: *cmp.Or(s.declared.Link, new(scenario.Link)), Stalled: s.stalled(0),
		Options: override(s.local.Log.Plan.Scenario.BusOptions, s.declared.BusOptions),
		Declare: func(loss bus.Loss) { h.do(func() { s.Books.Bus.Declare(loss, s.local.inTime, s.Backlog.DeadLetter) }) },
		Foreign: func() { h.do(s.Books.Bus.Foreign) },
		Note:    func(what string) { h.do(func() { s.Books.Incidents.Note(what) }) },

		Disconnected: func(why string) func() { return s.outage(report.Outage, "disconnected: "+why) },
	}
}

func override(all, own scenario.BusOptions) scenario.BusOptions {
	return scenario.BusOptions{
		PendingMessages: cmp.Or(own.PendingMessages, all.PendingMessages), PendingBytes: cmp.Or(own.PendingBytes, all.PendingBytes),
		SocketBuffer: cmp.Or(own.SocketBuffer, all.SocketBuffer), QoS: cmp.Or(own.QoS, all.QoS),
		ServerPendingBytes: all.ServerPendingBytes, WriteDeadline: all.WriteDeadline,
	}
}

func (s *subscriber) outage(kind report.IncidentKind, why string) (over func()) {
	end := func() {}
	s.host.do(func() { end = s.Outage(kind, why) })
	return func() { s.host.do(end) }
}

func (s *subscriber) stalled(member int) func() time.Duration {
	return func() time.Duration {
		if !s.host.clock.running() {
			return 0
		}
		return s.Roster.ConnectionStall(member, s.host.clock.now())
	}
}

// stuck says what, if anything, the subscriber has waited on for longer than the limit.
func (s *subscriber) stuck(limit time.Duration) (doing string, since time.Duration, stuck bool) {
	now := s.host.line.Now
	if s.workers != nil {
		if since = slices.Min(s.workers.calledAt); since < now-limit-s.Roster.Settings().Service.Declared() {
			return "in its handler", since, true
		}
	}
	for m := range s.Roster.Members {
		if since, busy := m.StoreBusy(); busy && since < now-limit {
			return "waiting for its store", since, true
		}
	}
	return "waiting for events", s.Books.LastMoved(), false
}

// labelled names the subscriber in the stacks of work and of the goroutines that it starts.
func (s *subscriber) labelled(ctx context.Context, work func(context.Context)) func() {
	return func() { pprof.Do(ctx, pprof.Labels("subscriber", s.Name()), work) }
}
