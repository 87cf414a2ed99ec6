package backlog

import (
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Sender is whoever brings an event, and can be kept waiting.
type Sender interface {
	// Release lets the sender go on. It must not call the subscription.
	Release()
}

// buffer is a backlog that senders fill, which is any but a Broker.
type buffer interface {
	put(*lease.Lease) (kept bool)
	buffered(*lease.Lease) int // what counts against the limit that this lease meets
	dropOldest(toMakeRoomFor *lease.Lease, cause string) bool
}

// Admission is the way into a backlog. While there is no room an event waits here, and
// so does its sender.
type Admission struct {
	line  *timeline.Timeline
	books *books.Books
	limit *scenario.Buffer // nil for none
	to    buffer
	push  *Push // the same, if it is one
	pace  Pace

	blocked    deque.Deque[blockedSend]
	senders    int            // those, and the caller
	caller     Sender         // whose event is in hand
	patience   timeline.Timer // of the first that is blocked
	releasedAt time.Duration
}

type blockedSend struct {
	lease  lease.Lease
	sender Sender
	at     time.Duration
}

// NewAdmission returns one at which nobody waits.
func NewAdmission(cfg Config, to Backlog, limit *scenario.Buffer) *Admission {
	a := &Admission{line: cfg.Line, books: cfg.Books, limit: limit}
	a.to, _ = to.(buffer)
	if a.push, _ = to.(*Push); a.push != nil {
		a.pace = a.push.pace
	}
	a.patience = cfg.timeout(func() {
		send := a.next()
		a.release(send.sender)
		a.overflow(&send.lease)
	})
	return a
}

// Blocks reports whether a subscriber can keep a sender on the built-in bus waiting.
func Blocks(sub scenario.Subscriber) bool {
	return holdsSenders(sub.Buffer) || sub.Bound != nil && sub.Bound.WhenFull == scenario.Wait
}

func holdsSenders(b *scenario.Buffer) bool {
	return b != nil && (b.OnFull == scenario.Block || b.Wait > 0)
}

// CanBlock reports whether a sender may ever have to wait.
func (a *Admission) CanBlock() bool { return a.pace != Always || holdsSenders(a.limit) }

// Admit takes a lease, and reports whether its sender must wait. If so, the sender is released once.
// A direct lease has skipped the bus, and so its buffer and its outages.
func (a *Admission) Admit(l *lease.Lease, sender Sender, direct bool) (blocked bool) {
	if a.push != nil && a.push.credit > 0 {
		a.push.catchUp(l)
	}
	switch {
	case direct:
		a.push.receiver.Offer(l)
		return false
	case a.limit == nil && a.pace == Always, a.blocked.Len() == 0 && a.hasRoom(l):
		return a.enter(l, sender)
	case a.full(l):
		if a.books.BufferFull(); !holdsSenders(a.limit) {
			a.overflow(l)
			return false
		}
	}
	a.blocked.PushBack(blockedSend{*l, sender, a.line.Now})
	a.senders++
	a.watchBlocked()
	return true
}

func (a *Admission) full(l *lease.Lease) bool {
	return a.limit != nil && a.to.buffered(l) >= a.limit.Limit
}

func (a *Admission) hasRoom(l *lease.Lease) bool {
	switch {
	case a.push != nil && a.push.absent():
		return true // it is lost at once
	case a.pace >= Rendezvous:
		return a.caller == nil && a.push.receiver.Ready()
	}
	return !a.full(l) && !(a.pace == Bounded && a.push.receiver.MustWait(l))
}

// enter reports whether the sender must stay until its event has been handled.
func (a *Admission) enter(l *lease.Lease, sender Sender) (stays bool) {
	if stays = a.to.put(l) && a.pace == Callback; stays {
		a.caller = sender
		a.senders++
	}
	return stays
}

// Unblock lets a sender go on whose event has been handled. It then lets in one event for which
// there is room, and reports whether it did.
func (a *Admission) Unblock() bool { return a.senders > 0 && a.unblock() }

func (a *Admission) unblock() bool {
	if a.caller != nil && a.push.receiver.Busy()+a.push.receiver.Queued() == 0 {
		a.release(a.caller)
		a.caller = nil
		a.senders--
	}
	if a.blocked.Len() == 0 || !a.hasRoom(new(a.blocked.Front().lease)) {
		return false
	}
	if send := a.next(); !a.enter(&send.lease, send.sender) {
		a.release(send.sender)
	}
	return true
}

func (a *Admission) next() blockedSend {
	send := a.blocked.PopFront()
	a.senders--
	a.watchBlocked()
	return send
}

func (a *Admission) release(sender Sender) {
	a.releasedAt = a.line.At
	sender.Release()
}

// Resumed says when a sender that was released got going again.
func (a *Admission) Resumed(now time.Duration) {
	if a.push != nil {
		a.push.credit = min(now-a.releasedAt, maxCatchUp)
	}
}

// watchBlocked limits the wait of the first sender, if it is the buffer that keeps it waiting and not a bound.
func (a *Admission) watchBlocked() {
	if a.blocked.Len() > 0 && a.limit != nil && a.limit.OnFull != scenario.Block && (a.pace != Bounded || a.full(new(a.blocked.Front().lease))) {
		a.line.Set(&a.patience, max(a.line.At, a.blocked.Front().at+a.limit.Wait))
	} else {
		a.line.Cancel(&a.patience)
	}
}

// overflow does what the buffer does when it is full and will wait no longer.
func (a *Admission) overflow(l *lease.Lease) {
	ending := lease.Ending{Outcome: ledger.Dropped, MemoryOnly: a.push != nil && a.push.receiver.InMemoryOnly(l)}
	switch a.limit.OnFull {
	case scenario.DropNewest:
		ending.Cause = "buffer full: drop_newest"
	case scenario.RejectNewest:
		ending.Outcome, ending.Cause = ledger.Rejected, "buffer full: reject"
	case scenario.DropOldest:
		if ending.Cause = "buffer full: drop_oldest"; a.to.dropOldest(l, ending.Cause) {
			a.to.put(l)
			return
		}
	case scenario.Disconnect:
		a.push.disconnect(a.limit)
		a.to.put(l)
		return
	}
	a.books.Ended(l, ending)
}

// Senders returns how many are kept waiting.
func (a *Admission) Senders() int { return a.senders }

// Waiting returns how many of their events count as queue. At a rendezvous there is no other.
func (a *Admission) Waiting() int {
	if a.pace >= Rendezvous {
		return a.blocked.Len()
	}
	return 0
}

// Excused reports whether a sender is waiting out the buffer's own time limit.
func (a *Admission) Excused() bool { return a.patience.Armed() }

// Each visits the events that wait to be let in.
func (a *Admission) Each(visit func(schedule.Message)) {
	for send := range a.blocked.Iter() {
		visit(send.lease.Message)
	}
}

// Stop lets every sender go. Their events stay here.
func (a *Admission) Stop() {
	for send := range a.blocked.Iter() {
		send.sender.Release()
	}
	if a.caller != nil {
		a.caller.Release()
	}
}
