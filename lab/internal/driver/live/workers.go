package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/bus"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// Handler is a user's code. It must not keep the slice.
type Handler func(ctx context.Context, batch []bus.Event) error

// workers are the goroutines that call one subscriber's handler. A service time needs none.
type workers struct {
	host      *host
	handler   Handler
	envelopes *schedule.Envelopes
	effect    func(schedule.Message) // nil if nobody counts them
	group     sync.WaitGroup

	calls          member.Calls
	idle           sync.Cond
	asleep, waking int
	calledAt       []time.Duration // by worker; never while it is not in the handler
}

func newWorkers(h *host, handler Handler, envelopes *schedule.Envelopes) *workers {
	w := &workers{host: h, handler: handler, envelopes: envelopes}
	w.idle.L, h.workers = &h.mu, append(h.workers, w)
	return w
}

// start is given each worker's life, and must run it until it returns.
func (w *workers) start(count int, run func(life func(context.Context)) func()) {
	w.calledAt = slices.Repeat([]time.Duration{never}, count)
	for worker := range count {
		w.group.Go(run(func(ctx context.Context) { w.work(ctx, worker) }))
	}
}

func (w *workers) wake() {
	for w.waking < w.calls.Len() && w.asleep > 0 {
		w.asleep--
		w.waking++
		w.idle.Signal()
	}
}

// work is the life of one worker. It reads the clock once for each handling, since
// the end of one is the start of the next.
func (w *workers) work(ctx context.Context, worker int) {
	var (
		batch    *member.Batch
		events   []bus.Event
		err      error
		contexts = &handlings{Context: ctx, workers: w}
	)
	defer func() {
		if batch != nil {
			w.host.do(func() { w.finish(worker, batch, errExited) })
			w.group.Go(func() { w.work(ctx, worker) })
		}
	}()
	for batch = w.exchange(worker, nil, nil); batch != nil; batch = w.exchange(worker, batch, err) {
		events = events[:0]
		for _, m := range batch.Messages {
			events = append(events, w.envelopes.Event(m))
		}
		err = w.call(contexts.next(batch.Messages), events)
	}
}

// exchange gives back a batch and waits for the next. It returns nil at the run's end.
func (w *workers) exchange(worker int, batch *member.Batch, err error) *member.Batch {
	h := w.host
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.line.Stopped() {
		return nil
	}
	h.advance()
	if batch != nil {
		w.finish(worker, batch, err)
	}
	if batch = w.await(); batch == nil {
		return nil
	}
	w.calledAt[worker] = h.line.Now
	h.react()
	return batch
}

func (w *workers) finish(worker int, batch *member.Batch, err error) {
	w.calledAt[worker] = never
	batch.Finish(err)
}

// await begins the next call, and lets go of the host's lock while there is none.
func (w *workers) await() *member.Batch {
	h := w.host
	for w.calls.Len() == 0 {
		if h.react(); w.calls.Len() > 0 {
			break
		}
		w.asleep++
		w.idle.Wait()
		if w.waking--; h.line.Stopped() {
			return nil
		}
		h.advance()
	}
	return w.calls.Begin()
}

func (w *workers) call(ctx context.Context, events []bus.Event) (err error) {
	defer recoverAs(&err)
	return w.handler(ctx, events)
}
