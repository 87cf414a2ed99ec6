package core

import (
	"context"
	"errors"
)

// ErrHandlerExited ends an incarnation whose goroutine a handler has ended.
var ErrHandlerExited = errors.New("a handler called runtime.Goexit")

// Serve runs one incarnation until ctx ends or a handler exits.
func (in *Inbox) Serve(ctx context.Context, capacity int, report func(context.Context, Drops)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q, err := in.start(capacity)
	if err != nil {
		return err
	}
	defer in.stop(q)

	// Handlers get a goroutine of their own, so that a stop can leave a blocked one behind.
	running, end := context.WithCancel(ctx)
	go func() {
		defer end()
		in.run(running, q, report)
	}()
	<-running.Done()
	if err := ctx.Err(); err != nil {
		return err
	}
	return ErrHandlerExited
}

func (in *Inbox) start(capacity int) (*queue, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.retired {
		return nil, ErrRetired
	}
	if in.queue.Load() != nil {
		return nil, ErrAlreadyServed
	}
	q := newQueue(capacity)
	in.queue.Store(q)
	in.changed.Broadcast()
	return q, nil
}

func (in *Inbox) stop(q *queue) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.queue.Store(nil)
	handled, lost := q.seal()
	in.handled += handled
	in.lost += lost
}

// run takes turns between reports and events, so that neither starves the other.
func (in *Inbox) run(ctx context.Context, q *queue, report func(context.Context, Drops)) {
	var refusals uint64 // how many the inbox had counted at the last report
	hasNewRefusals := func() bool { return in.rejected.Load()+in.unavailable.Load() != refusals }
	reportDrops := func() {
		total, taken := in.takeDrops(ctx)
		if refusals = total.Rejected + total.Unavailable; taken != (Drops{}) {
			report(ctx, taken)
		}
	}
	reportDrops()
	for ctx.Err() == nil {
		if !q.handleNext(ctx) {
			q.sleep(hasNewRefusals)
		}
		if hasNewRefusals() {
			reportDrops()
		}
	}
}

// takeDrops marks the unreported counts as reported. A stopped incarnation takes
// nothing: the counts are its successor's.
func (in *Inbox) takeDrops(ctx context.Context) (total, taken Drops) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if ctx.Err() == nil {
		total, taken = in.dropsLocked()
		in.reported = total
	}
	return total, taken
}
