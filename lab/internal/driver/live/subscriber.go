package live

import (
	"context"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
)

// subscriber is a subscription with what the driver runs for it. Its fields are under
// the host's lock.
type subscriber struct {
	*subscription.Subscription
	host      *host
	envelopes *schedule.Envelopes
	workers   *workers     // nil for a service time
	writer    *storeWriter // nil for the model's store
	prompt    bool         // nothing but the lab itself can delay an arrival
	spare     []blockedSend
}

// blockedSend is a goroutine that waits for room.
type blockedSend chan struct{}

func (b blockedSend) Release() { b <- struct{}{} }

func (s *subscriber) arrive(messages []schedule.Message) {
	line := &s.host.line
	for _, m := range messages {
		s.Arrive(m, nil)
		line.Advance(line.Now)
	}
	if s.prompt {
		s.ArrivedLate(line.Now - messages[0].Due)
	}
}

// send makes one arrival, and waits for as long as there is no room. The end of the
// run lets every sender go.
func (s *subscriber) send(arrive func(subscription.Sender) (blocked bool)) {
	var waiting blockedSend
	s.host.do(func() {
		if len(s.spare) == 0 {
			s.spare = append(s.spare, make(blockedSend, 1))
		}
		if last := len(s.spare) - 1; arrive(s.spare[last]) {
			waiting, s.spare = s.spare[last], s.spare[:last]
		}
	})
	if waiting != nil {
		<-waiting
		s.host.mu.Lock()
		defer s.host.mu.Unlock()
		s.spare = append(s.spare, waiting)
	}
}

// forBus is the subscriber as an outside bus sees it.
func (s *subscriber) forBus() bus.Subscriber {
	h := s.host
	return bus.Subscriber{
		Name: s.Name(),
		Deliver: func(e bus.Event) {
			s.send(func(sender subscription.Sender) bool { return s.Deliver(e, s.envelopes, sender) })
		},
		Declare: func(loss bus.Loss) { h.do(func() { s.Declare(loss) }) },
		Foreign: func() { h.do(s.Foreign) },
		Note:    func(what string) { h.do(func() { s.Note(what) }) },
		Disconnected: func(why string) func() {
			h.do(func() { s.Note(why) })
			return func() {}
		},
		Stalled: func() time.Duration {
			if !h.clock.running() {
				return 0
			}
			return s.Member().ConnectionStall(h.clock.now())
		},
	}
}

// stuck says what, if anything, the subscriber has waited on for longer than the limit.
func (s *subscriber) stuck(limit time.Duration) (doing string, since time.Duration, stuck bool) {
	now := s.host.line.Now
	if s.workers != nil {
		if since = slices.Min(s.workers.calledAt); since < now-limit-s.Member().Service() {
			return "in its handler", since, true
		}
	}
	if since, busy := s.Member().StoreBusy(); busy && since < now-limit {
		return "waiting for its store", since, true
	}
	return "waiting for events", s.LastMoved(), false
}

// labelled names the subscriber in the stacks of work and of the goroutines that it starts.
func (s *subscriber) labelled(ctx context.Context, work func(context.Context)) func() {
	return func() { pprof.Do(ctx, pprof.Labels("subscriber", s.Name()), work) }
}
