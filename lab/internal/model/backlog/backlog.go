// Package backlog is what waits in the bus for one subscriber, and who gets it next.
//
// Push hands each event straight to a lone member. Queue and Log are models of a broker, and
// Broker stands for a real one. Each lends events to members, which it knows by their index
// from 0, and decides what follows when a lease is settled, runs out or is lost with its
// member. Senders come to a backlog through an Admission.
package backlog

import (
	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/model/waits"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Backlog is the bus's side of a subscriber.
type Backlog interface {
	Join(member int)
	Withdraw(member int) // it is to be lent no more
	Leave(member int)    // once it holds nothing
	Crash(member int)    // before its leases are settled

	// Lend gives out what it can, and reports whether that was anything.
	Lend() bool

	// Settle ends a lease, and reports whether its outcome is the event's. If not, the
	// backlog has the event back, and decides what becomes of it.
	Settle(member int, l *lease.Lease, outcome ledger.Outcome) (stands bool)

	// Repeats reports whether a member that has failed so many deliveries of an event
	// must keep it, and make the next itself.
	Repeats(deliveries int) bool

	// DeadLetter gives up on an event that has had all its deliveries.
	DeadLetter(schedule.Message)

	// Held returns how many leases a member has, and Waiting how many events the
	// backlog can see that no member is working on.
	Held(member int) int
	Waiting() int

	// Unsettled is the backlog as an autoscaler sees it.
	Unsettled() int64

	// Each visits every event that it can see and would deliver, or deliver again.
	Each(visit func(schedule.Message))

	// Excused reports whether the bus may be waiting for a timeout that the lab cannot see.
	Excused() bool

	// Explain says what it knows of why its events wait.
	Explain(*waits.Look)
}

// Empty is a Backlog's answers while it keeps nothing and lends nothing. Each kind
// embeds it, and replaces those for which it has something to do.
type Empty struct{}

func (Empty) Withdraw(int)                                  {}
func (Empty) Leave(int)                                     {}
func (Empty) Crash(int)                                     {}
func (Empty) Lend() bool                                    { return false }
func (Empty) Settle(int, *lease.Lease, ledger.Outcome) bool { return true }
func (Empty) Repeats(int) bool                              { return false }
func (Empty) DeadLetter(schedule.Message)                   {}
func (Empty) Held(int) int                                  { return 0 }
func (Empty) Waiting() int                                  { return 0 }
func (Empty) Unsettled() int64                              { return 0 }
func (Empty) Each(func(schedule.Message))                   {}
func (Empty) Excused() bool                                 { return false }
func (Empty) Explain(*waits.Look)                           {}

// Config is what every kind of backlog needs.
type Config struct {
	scenario.Consume // zero for Push
	MostMembers      int
	Plan             *schedule.Plan
	Line             *timeline.Timeline
	Books            *books.Books

	Offer func(member int, l *lease.Lease)
	Wake  func() // asks for Lend to be called, and the members to work
}

// timeout makes a timer whose step may let something move.
func (c Config) timeout(step func()) timeline.Timer {
	return timeline.Timer{Rank: timeline.Timeout, Ring: func() {
		step()
		c.Wake()
	}}
}

// common is what the kinds of backlog do alike, unless they say otherwise.
type common struct {
	Empty
	Config
	offers []offer
}

type offer struct {
	member int
	lease  lease.Lease
}

// offer keeps a lease for deliver, and returns it to be given a token. With again, the event has been lent before.
func (c *common) offer(member int, from lease.Lease, again bool) *lease.Lease {
	c.offers = append(c.offers, offer{member, from})
	l := &c.offers[len(c.offers)-1].lease
	if again {
		l.Kind = lease.Repeat
		c.Books.LentAgain(l)
	} else {
		c.Books.Census().Leave(l.Scope)
	}
	return l
}

// deliver comes when a backlog has finished lending, since a mailbox may settle a lease at once.
func (c *common) deliver() (some bool) {
	for i := range c.offers {
		c.Offer(c.offers[i].member, &c.offers[i].lease)
	}
	some, c.offers = len(c.offers) > 0, c.offers[:0]
	return some
}

// drop loses an event that waits. With again, it has been lent before.
func (c *common) drop(l lease.Lease, again bool, cause string) {
	if again {
		c.Books.Expect(l.Message, ledger.Dropped, cause)
	} else {
		c.Books.Census().Leave(l.Scope)
		c.Books.Ended(&l, lease.Ending{Outcome: ledger.Dropped, Cause: cause})
	}
}

// consumed reports whether a member that ends a lease in this way has finished with the event.
func consumed(outcome ledger.Outcome) bool {
	return outcome != ledger.Failed && outcome != ledger.Dropped && outcome != ledger.Returned
}
