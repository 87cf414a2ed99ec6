// Package group shares a subscription's events among its members. A queue and a log are
// models of a broker, and Outside stands for a real one. Each lends events, and decides
// what follows when a lease is settled, runs out or is lost with its member.
package group

import (
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Config is what every kind of group needs. A member is known by its seat, from 0.
type Config struct {
	scenario.Consume
	Seats int
	Line  *timeline.Timeline
	Owner Owner
}

// Owner is the subscription. With again, the event has been lent before.
type Owner interface {
	Offer(seat int, l member.Lease, again bool)
	Lose(m schedule.Message, again bool, outcome ledger.Outcome, cause string)
	Rebalanced(until time.Duration, what string)
	Wake()
}

// Group is the bus's side of its members.
type Group interface {
	Join(seat int)
	Withdraw(seat int) // it is to be lent no more
	Leave(seat int)    // once it holds nothing
	Crash(seat int)    // before its leases are settled

	// Settle ends a lease, and reports whether its outcome is the event's. If not, the
	// event is the bus's again.
	Settle(seat int, l *member.Lease, outcome ledger.Outcome) (stands bool)

	// Held returns how many leases a member has.
	Held(seat int) int
}

// Model is a Group that keeps the events itself.
type Model interface {
	Group
	Publish(member.Lease)

	// Lend gives out what it can, and reports whether that was anything.
	Lend() bool

	// Waiting returns how many events no member is working on.
	Waiting() int

	// DropOldest loses the first of those, if it can.
	DropOldest(cause string) bool

	// Each visits every event that it would deliver, or deliver again.
	Each(visit func(schedule.Message))
}

// consumed reports whether a member that ends a lease in this way has finished with the event.
func consumed(outcome ledger.Outcome) bool {
	return outcome != ledger.Failed && outcome != ledger.Dropped && outcome != ledger.Returned
}

// leases holds something for each lease of one member. No token is used twice.
type leases[T any] struct {
	slots deque.Deque[slot[T]]
	gone  uint32 // the tokens up to here
	held  int
}

type slot[T any] struct {
	value T
	live  bool
}

func (ls *leases[T]) add(value T) (token uint32) {
	ls.slots.PushBack(slot[T]{value, true})
	ls.held++
	return ls.gone + uint32(ls.slots.Len())
}

func (ls *leases[T]) get(token uint32) (value T) {
	if index := token - ls.gone - 1; index < uint32(ls.slots.Len()) {
		value = ls.slots.At(int(index)).value
	}
	return value
}

func (ls *leases[T]) remove(token uint32) T {
	value := ls.get(token)
	ls.slots.Set(int(token-ls.gone-1), slot[T]{})
	for ls.held--; ls.slots.Len() > 0 && !ls.slots.Front().live; ls.gone++ {
		ls.slots.PopFront()
	}
	return value
}

func (ls *leases[T]) each(visit func(T)) {
	for s := range ls.slots.Iter() {
		if s.live {
			visit(s.value)
		}
	}
}
