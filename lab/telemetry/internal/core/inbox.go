package core

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
)

// Why a name cannot be served or retired.
var (
	ErrAlreadyServed = errors.New("name is already being served")
	ErrRetired       = errors.New("name has been retired")
)

// Drops counts the events that were not handled, by cause.
type Drops struct{ Rejected, Lost, Unavailable uint64 }

// Inbox is what belongs to a forwarder's name and outlives its incarnations.
//
// Its counts only grow. A report moves the reported mark and subtracts nothing,
// so it cannot wipe out a refusal that is being counted at the same moment.
type Inbox struct {
	hub   *Hub
	name  string
	queue atomic.Pointer[queue] // the running incarnation's; stored under mu

	_           padding
	rejected    atomic.Uint64
	unavailable atomic.Uint64
	_           padding

	mu       sync.Mutex // taken before hub.mu, and never by a producer
	changed  sync.Cond  // not a channel, which would tie the name to one synctest bubble
	handled  uint64     // by incarnations that have ended
	lost     uint64
	reported Drops
	retired  bool
}

// Inbox returns the inbox of a name, and makes it on first use.
func (h *Hub) Inbox(name string) *Inbox {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.inboxes == nil {
		h.inboxes = map[string]*Inbox{}
	}
	if h.inboxes[name] == nil {
		in := &Inbox{hub: h, name: name}
		in.changed.L = &in.mu
		h.inboxes[name] = in
	}
	return h.inboxes[name]
}

// Name returns the forwarder name that the inbox belongs to.
func (in *Inbox) Name() string { return in.name }

func (in *Inbox) refuse(refusal error) error {
	if refusal == ErrCapacityExceeded {
		in.rejected.Add(1)
	} else {
		in.unavailable.Add(1)
	}
	// Look again: an incarnation may have started, and reported, since the refusal.
	if q := in.queue.Load(); q != nil {
		q.wake()
	}
	return refusal
}

// Drops returns all the drops so far, and those that no report has carried.
func (in *Inbox) Drops() (total, unreported Drops) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.dropsLocked()
}

func (in *Inbox) dropsLocked() (total, unreported Drops) {
	total = Drops{Rejected: in.rejected.Load(), Lost: in.lost, Unavailable: in.unavailable.Load()}
	return total, Drops{
		Rejected:    total.Rejected - in.reported.Rejected,
		Lost:        total.Lost - in.reported.Lost,
		Unavailable: total.Unavailable - in.reported.Unavailable,
	}
}

// Handled returns how many events have been handled, over all incarnations.
func (in *Inbox) Handled() uint64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	if q := in.queue.Load(); q != nil {
		return in.handled + q.head.Load()
	}
	return in.handled
}

// Slots returns how many the running incarnation has taken, and how many it has.
func (in *Inbox) Slots() (taken, capacity int) {
	q := in.queue.Load()
	if q == nil {
		return 0, 0
	}
	head := q.head.Load() // first, so that it cannot be past the tail
	return int(min(q.tail.Load()&^sealed-head, q.capacity)), int(q.capacity)
}

// WaitServed blocks until an incarnation is running.
func (in *Inbox) WaitServed(ctx context.Context) error {
	stop := context.AfterFunc(ctx, func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.changed.Broadcast()
	})
	defer stop()
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.queue.Load() == nil {
		if in.retired {
			return ErrRetired
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		in.changed.Wait()
	}
	return nil
}

// WaitEmpty blocks until the running incarnation has no event and no report left.
func (in *Inbox) WaitEmpty(ctx context.Context) error {
	q := in.queue.Load()
	if q == nil {
		return ErrUnavailable
	}
	return q.waitIdle(ctx)
}

// Retire makes the hub forget the name and every route that leads to it.
func (in *Inbox) Retire() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.queue.Load() != nil {
		return ErrAlreadyServed
	}
	if in.retired {
		return nil // and the name may be another inbox's by now
	}
	in.retired = true
	in.changed.Broadcast()

	in.hub.mu.Lock()
	defer in.hub.mu.Unlock()
	delete(in.hub.inboxes, in.name)
	in.hub.reroute(func(byPrefix map[string]*Inbox) {
		maps.DeleteFunc(byPrefix, func(_ string, to *Inbox) bool { return to == in })
	})
	return nil
}
