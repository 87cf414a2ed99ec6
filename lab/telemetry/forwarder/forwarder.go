package forwarder

import (
	"context"
	"fmt"

	"github.com/pressurelab/pressurelab/lab/telemetry"
	"github.com/pressurelab/pressurelab/lab/telemetry/internal/core"
)

const (
	// DefaultCapacity is the capacity of a forwarder made without [WithCapacity].
	DefaultCapacity = 1024
	// MaxCapacity is the largest capacity; a queue's memory is allocated whole.
	MaxCapacity = 1 << 20
)

// The refusals of [Send]. They are returned as they are, never wrapped.
var (
	// ErrCapacityExceeded means that every slot was taken. It counts as Rejected.
	ErrCapacityExceeded = core.ErrCapacityExceeded
	// ErrUnavailable means that no incarnation was running. It counts as Unavailable.
	ErrUnavailable = core.ErrUnavailable
)

// The failures of [Forwarder.Serve], which wraps them with the forwarder's name.
var (
	// ErrInvalidCapacity means that the capacity is below 1 or above [MaxCapacity].
	ErrInvalidCapacity = fmt.Errorf("capacity must be from 1 to %d", MaxCapacity)
	// ErrAlreadyServed means that an incarnation of this name is running on the hub.
	ErrAlreadyServed = core.ErrAlreadyServed
	// ErrRetired means that [Forwarder.Retire] has been called for this name.
	ErrRetired = core.ErrRetired
	// ErrHandlerExited means that a handler called [runtime.Goexit].
	ErrHandlerExited = core.ErrHandlerExited
)

// A Forwarder is a name on a hub, and the capacity to serve it with. Forwarders
// made with one name on one hub share their counts, their routes and whichever
// incarnation is running. A Forwarder is safe for concurrent use.
type Forwarder struct {
	hub      *core.Hub
	inbox    *core.Inbox
	capacity int
}

// An Option configures [New].
type Option func(*Forwarder)

// WithCapacity sets how many events an incarnation holds, counting the one that
// is being handled.
func WithCapacity(events int) Option {
	return func(f *Forwarder) { f.capacity = events }
}

// New returns a forwarder for the hub's handlers. It refuses events until it is
// served. The hub remembers the name until [Forwarder.Retire].
func New(hub *telemetry.Hub, name string, options ...Option) *Forwarder {
	h := (*core.Hub)(hub)
	f := &Forwarder{hub: h, inbox: h.Inbox(name), capacity: DefaultCapacity}
	for _, apply := range options {
		apply(f)
	}
	return f
}

// String returns the forwarder's name, which is what a supervisor logs.
func (f *Forwarder) String() string { return f.inbox.Name() }

// Send queues an event for f, whatever the routes say, and never waits. It returns
// nil, [ErrCapacityExceeded] or [ErrUnavailable]. The values are copied shallowly:
// what they point to must not change afterwards.
func Send[M, D any](f *Forwarder, event telemetry.Event[M, D], measurements M, metadata D) error {
	return core.Event[M, D](event).Send(f.inbox, measurements, metadata)
}

// Serve runs one incarnation, whose handlers are given a child of ctx that ends
// with it. It returns ctx.Err() as soon as ctx ends, without draining the queue or
// waiting for a handler: what was queued or executing is Lost, and a blocked
// handler's goroutine ends when the handler returns. Any other error wraps one of
// the failures above.
func (f *Forwarder) Serve(ctx context.Context) error {
	if err := f.checkCapacity(); err != nil {
		return err
	}
	err := f.inbox.Serve(ctx, f.capacity, f.report)
	if err == ctx.Err() {
		return err
	}
	return f.named(err)
}

// WaitServed blocks until an incarnation is running, so that the next send is not
// Unavailable. It fails when ctx ends, and at once if f can never be served.
func (f *Forwarder) WaitServed(ctx context.Context) error {
	if err := f.checkCapacity(); err != nil {
		return err
	}
	return f.named(f.inbox.WaitServed(ctx))
}

// WaitEmpty blocks until the running incarnation has handled every event and
// reported every drop. Call it before a stop that should lose nothing. It fails
// when ctx ends, and with [ErrUnavailable] if there is no incarnation or it stops.
func (f *Forwarder) WaitEmpty(ctx context.Context) error {
	return f.named(f.inbox.WaitEmpty(ctx))
}

// Retire makes the hub forget the name and the routes that lead to it. It is for
// names that come and go, such as one for each job. The name's forwarders keep
// their counts but can no longer be served or routed to, and [New] starts the name
// afresh. Retire fails with [ErrAlreadyServed] until Serve has returned.
func (f *Forwarder) Retire() error { return f.named(f.inbox.Retire()) }

func (f *Forwarder) checkCapacity() error {
	if f.capacity < 1 || f.capacity > MaxCapacity {
		return f.named(fmt.Errorf("%w, not %d", ErrInvalidCapacity, f.capacity))
	}
	return nil
}

func (f *Forwarder) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("forwarder %q: %w", f, err)
}
