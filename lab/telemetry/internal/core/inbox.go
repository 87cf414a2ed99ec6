package core

import "sync/atomic"

// Inbox is what producers see of a forwarder's name. It outlives the name's incarnations.
type Inbox struct {
	Hub   *Hub
	Queue atomic.Pointer[Queue] // the running incarnation's

	_                     padding
	Rejected, Unavailable atomic.Uint64
	_                     padding
}

func (in *Inbox) refuse(refusal error) error {
	if refusal == ErrCapacityExceeded {
		in.Rejected.Add(1)
	} else {
		in.Unavailable.Add(1)
	}
	// Look again: an incarnation may have started, and reported, since the refusal.
	if q := in.Queue.Load(); q != nil {
		q.wake()
	}
	return refusal
}
