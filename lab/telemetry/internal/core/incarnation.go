package core

import (
	"context"
	"errors"
)

// ErrHandlerExited ends an incarnation whose goroutine a handler has ended.
var ErrHandlerExited = errors.New("a handler called runtime.Goexit")

// incarnation is the consumer's side of one call to Serve.
type incarnation struct {
	inbox    *Inbox
	queue    *queue
	report   func(context.Context, Drops)
	refusals uint64 // how many the inbox had counted at the last report
}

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
		(&incarnation{inbox: in, queue: q, report: report}).run(running)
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
func (i *incarnation) run(ctx context.Context) {
	i.reportDrops(ctx)
	for ctx.Err() == nil {
		if !i.queue.handleNext(ctx) {
			i.queue.sleep(i.hasNewRefusals)
		}
		if i.hasNewRefusals() {
			i.reportDrops(ctx)
		}
	}
}

func (i *incarnation) hasNewRefusals() bool {
	return i.inbox.rejected.Load()+i.inbox.unavailable.Load() != i.refusals
}

func (i *incarnation) reportDrops(ctx context.Context) {
	if drops := i.takeDrops(ctx); drops != (Drops{}) {
		i.report(ctx, drops)
	}
}

// takeDrops marks the unreported counts as reported. A stopped incarnation takes
// nothing: the counts are its successor's.
func (i *incarnation) takeDrops(ctx context.Context) Drops {
	i.inbox.mu.Lock()
	defer i.inbox.mu.Unlock()
	if ctx.Err() != nil {
		return Drops{}
	}
	total, unreported := i.inbox.dropsLocked()
	i.inbox.reported = total
	i.refusals = total.Rejected + total.Unavailable
	return unreported
}
