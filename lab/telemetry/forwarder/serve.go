package forwarder

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pressurelab/pressurelab/lab/telemetry/internal/core"
)

// Serve runs one incarnation, whose handlers are given a child of ctx that ends
// with it. It returns ctx.Err() as soon as ctx ends, without draining the queue or
// waiting for a handler: what was queued or executing is Lost, and a blocked
// handler's goroutine ends when the handler returns. Any other error wraps
// [ErrInvalidCapacity], [ErrAlreadyServed], [ErrRetired] or [ErrHandlerExited].
func (f *Forwarder) Serve(ctx context.Context) error {
	if err := cmp.Or(f.checkCapacity(), ctx.Err()); err != nil {
		return err
	}
	q := core.NewQueue(f.capacity)
	if err := f.start(q); err != nil {
		return f.named(err)
	}
	defer f.stop(q)

	// Handlers get a goroutine of their own, so that a stop can leave a blocked one behind.
	running, end := context.WithCancel(ctx)
	go func() {
		defer end()
		f.run(running, q)
	}()
	<-running.Done()
	return cmp.Or(ctx.Err(), f.named(ErrHandlerExited))
}

func (f *Forwarder) checkCapacity() error {
	if f.capacity < 1 || f.capacity > MaxCapacity {
		return f.named(fmt.Errorf("%w, not %d", ErrInvalidCapacity, f.capacity))
	}
	return nil
}

func (f *Forwarder) start(q *core.Queue) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.retired {
		return ErrRetired
	}
	if !f.inbox.Queue.CompareAndSwap(nil, q) {
		return ErrAlreadyServed
	}
	f.changed.Broadcast()
	return nil
}

func (f *Forwarder) stop(q *core.Queue) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inbox.Queue.Store(nil)
	handled, lost := q.Seal()
	f.handled += handled
	f.lost += lost
}

// run takes turns between reports and events, so that neither starves the other.
func (f *Forwarder) run(ctx context.Context, q *core.Queue) {
	in, refusals := &f.inbox, f.report(ctx)
	hasNewRefusals := func() bool { return in.Rejected.Load()+in.Unavailable.Load() != refusals }
	for ctx.Err() == nil {
		if !q.HandleNext(ctx) {
			q.Sleep(hasNewRefusals)
		}
		if hasNewRefusals() {
			refusals = f.report(ctx)
		}
	}
}

// WaitServed blocks until an incarnation is running, so that the next send is not
// Unavailable. It fails when ctx ends, and at once if f can never be served.
func (f *Forwarder) WaitServed(ctx context.Context) error {
	if err := f.checkCapacity(); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.changed.Broadcast()
	})
	defer stop()
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.inbox.Queue.Load() == nil {
		if f.retired {
			return f.named(ErrRetired)
		}
		if err := ctx.Err(); err != nil {
			return f.named(err)
		}
		f.changed.Wait()
	}
	return nil
}

// WaitEmpty blocks until the running incarnation has handled every event and
// reported every drop. Call it before a stop that should lose nothing. It fails
// when ctx ends, and with [ErrUnavailable] if there is no incarnation or it stops.
func (f *Forwarder) WaitEmpty(ctx context.Context) error {
	q := f.inbox.Queue.Load()
	if q == nil {
		return f.named(ErrUnavailable)
	}
	return f.named(q.WaitIdle(ctx))
}
