package live

import (
	"context"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/station"
)

// Handler is a user's code. It must not keep the slice.
type Handler func(ctx context.Context, batch []bus.Event) error

// workers are the goroutines that call a user's handler. A service time needs none.
type workers struct {
	handler        Handler
	group          sync.WaitGroup
	idle           sync.Cond
	asleep, waking int
	calledAt       []time.Duration // by worker; never while it is not in the handler
}

func (w *workers) wake(ready int) {
	for w.waking < ready && w.asleep > 0 {
		w.asleep--
		w.waking++
		w.idle.Signal()
	}
}

// work is the life of one worker. It reads the clock once for each handling, since
// the end of one is the start of the next.
func (h *host) work(ctx context.Context, worker int) {
	var (
		hand   *station.Hand
		events []bus.Event
		err    error
	)
	defer func() {
		if hand != nil {
			h.do(func(now time.Duration) { h.finish(now, worker, hand, errExited) })
			h.workers.group.Go(func() { h.work(ctx, worker) })
		}
	}()
	for hand = h.exchange(worker, nil, nil); hand != nil; hand = h.exchange(worker, hand, err) {
		events = events[:0]
		for _, m := range hand.Messages {
			events = append(events, h.envelopes.Event(m))
		}
		err = h.workers.call(ctx, events)
	}
}

// exchange gives back a hand and waits for the next. It returns nil at the run's end.
func (h *host) exchange(worker int, done *station.Hand, err error) *station.Hand {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, w := h.clock.now(), &h.workers
	if done != nil && !h.stopping {
		h.finish(now, worker, done, err)
	}
	for h.station.Ready() == 0 {
		if h.stopping {
			return nil
		}
		h.react(now)
		w.asleep++
		w.idle.Wait()
		w.waking--
		now = h.clock.now()
	}
	hand := h.station.Begin(now)
	w.calledAt[worker] = now
	h.react(now)
	return hand
}

func (h *host) finish(now time.Duration, worker int, hand *station.Hand, err error) {
	h.workers.calledAt[worker] = never
	h.station.Finish(now, hand, err)
}

func (w *workers) call(ctx context.Context, events []bus.Event) (err error) {
	defer recoverAs(&err)
	return w.handler(ctx, events)
}
