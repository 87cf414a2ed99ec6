package live

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/driver/interrupt"
	"github.com/pressurelab/pressurelab/lab/internal/model/backlog"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

const (
	// A subscriber comes back this much before its absence ends, or half way through a
	// short one, so that it is not blamed on the bus that subscribing takes time.
	returnLead = 250 * time.Millisecond

	// lapseAfter is how long a bus may go on delivering to a subscription that has ended.
	lapseAfter = time.Second
)

// session is a subscriber's subscriptions to an outside bus, from one Subscribe until it goes away.
type session struct {
	end     context.CancelFunc
	endedAt atomic.Int64 // zero while it lasts
}

func (s *subscriber) subscribe(running context.Context) error {
	ctx, end := context.WithCancel(running)
	st, toBus := &session{end: end}, s.forBus()
	toBus.Deliver = func(e bus.Event) {
		s.send(func(sender backlog.Sender) bool {
			ended := time.Duration(st.endedAt.Load())
			return s.Deliver(&e, ended > 0 && s.host.line.Now > ended+lapseAfter, sender)
		})
	}
	s.session = st
	for _, topic := range s.topics() {
		err := GuardCall(OpenLimit, func() (err error) {
			toBus := toBus
			toBus.Topic = topic
			s.labelled(ctx, func(ctx context.Context) { err = s.local.Bus.Subscribe(ctx, toBus) })()
			return err
		})
		if err != nil {
			end()
			return err
		}
	}
	return nil
}

// keepAbsences takes a subscriber off an outside bus for each of its absences. It leaves once it
// has all that it is owed, since a bus need keep nothing for one that has left.
func (s *subscriber) keepAbsences(ctx context.Context) {
	clock, reception := s.host.clock, &s.local.Log.Plan.Receptions[s.index]
	for _, away := range reception.Away {
		back := away.Until - min(returnLead, (away.Until-away.From)/2)
		// Copies go one after another, as they would in earnest.
		if !interrupt.Sleep(ctx, away.From+time.Duration(reception.Ordinal-1)-clock.now()) {
			return
		}
		if !s.catchUp(ctx, schedule.Span{From: away.From, Until: back}) {
			s.host.do(func() {
				s.Books.Incidents.Note("it stayed subscribed through an absence, since earlier events had yet to come")
			})
			continue
		}
		s.session.endedAt.Store(int64(max(1, clock.now())))
		s.session.end()
		if interrupt.Sleep(ctx, back-clock.now()) {
			s.rejoin(ctx, func() error { return s.subscribe(ctx) })
		}
	}
}

func (s *subscriber) catchUp(ctx context.Context, within schedule.Span) (done bool) {
	for {
		s.host.do(func() { done = s.Books.Bus.HasDelivered(within.From) })
		if done || s.host.clock.now() >= within.Until || !interrupt.Sleep(ctx, time.Millisecond) {
			return done
		}
	}
}
