package forwarder

import (
	"errors"
	"fmt"
	"maps"
	"sync"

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
	ErrAlreadyServed = errors.New("name is already being served")
	// ErrRetired means that [Forwarder.Retire] has been called for this name.
	ErrRetired = errors.New("name has been retired")
	// ErrHandlerExited means that a handler called [runtime.Goexit].
	ErrHandlerExited = errors.New("a handler called runtime.Goexit")
)

// A Forwarder is a name on a hub, and the capacity to serve it with. Forwarders
// made with one name on one hub share their counts, their routes and whichever
// incarnation is running. A Forwarder is safe for concurrent use.
type Forwarder struct {
	*shared
	capacity int
}

// shared is what belongs to a name, and outlives its incarnations.
//
// Its counts only grow. A report moves the reported mark and subtracts nothing,
// so it cannot wipe out a refusal that is being counted at the same moment.
type shared struct {
	name  string
	inbox core.Inbox // its queue is stored under mu

	mu       sync.Mutex // taken before the hub's, and never by a producer
	changed  sync.Cond  // not a channel, which would tie the name to one synctest bubble
	handled  uint64     // by incarnations that have ended
	lost     uint64
	reported Drops
	retired  bool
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
	fresh := &shared{name: name, inbox: core.Inbox{Hub: (*core.Hub)(hub)}}
	fresh.changed.L = &fresh.mu
	known, _ := fresh.inbox.Hub.Forwarders().LoadOrStore(name, fresh)
	f := &Forwarder{known.(*shared), DefaultCapacity}
	for _, apply := range options {
		apply(f)
	}
	return f
}

// String returns the forwarder's name, which is what a supervisor logs.
func (f *Forwarder) String() string { return f.name }

// Send queues an event for f, whatever the routes say, and never waits. It returns
// nil, [ErrCapacityExceeded] or [ErrUnavailable]. The values are copied shallowly:
// what they point to must not change afterwards.
func Send[M, D any](f *Forwarder, event telemetry.Event[M, D], measurements M, metadata D) error {
	return core.Event[M, D](event).Send(&f.inbox, measurements, metadata)
}

// Retire makes the hub forget the name and the routes that lead to it. It is for
// names that come and go, such as one for each job. The name's forwarders keep
// their counts but can no longer be served or routed to, and [New] starts the name
// afresh. Retire fails with [ErrAlreadyServed] until Serve has returned.
func (f *Forwarder) Retire() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inbox.Queue.Load() != nil {
		return f.named(ErrAlreadyServed)
	}
	f.retired = true
	f.changed.Broadcast()
	f.inbox.Hub.Reroute(func(byPrefix map[string]*core.Inbox) {
		maps.DeleteFunc(byPrefix, func(_ string, to *core.Inbox) bool { return to == &f.inbox })
	})
	f.inbox.Hub.Forwarders().CompareAndDelete(f.name, f.shared) // if it was retired before, the name may be another's by now
	return nil
}

func (f *Forwarder) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("forwarder %q: %w", f, err)
}
