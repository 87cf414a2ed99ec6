// Package queue is the core of the mailbox: every rule about what may wait, what
// is shed and what is served next. It has no clock, lock or goroutine. Callers
// pass it the time, and the same calls always give the same results.
//
// Each class has its own list, in order of arrival. In normal mode Take
// serves the earliest arrival of any class, which makes the lists one line. In
// controlled mode it serves commands, then hints, then state.
//
// An offered item leaves exactly once: through Take, DropOldest or Config.Shed.
//
// The queue does no I/O. It says what the store should be told (NextWrite), and
// is told how that went (WrotePuts).
package queue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// Config describes a queue. Its callbacks must not change the queue, nor keep
// the pointer that they are given.
type Config[K comparable, V any] struct {
	Classes    []Class
	Rule       Rule[K, V] // it may be nil
	Switched   bool       // there is a controller; otherwise policies always apply
	Concurrent bool       // several tickets may be out: keep a key of state, or of Keyed commands, out of two
	Budgets    []float64  // events a second, by tenant; a tenant without one can only borrow
	Bound      Bound

	// CommandsFirst serves commands before the other kinds in normal mode too.
	CommandsFirst bool

	// StoreAlways has a Durable class stored in normal mode too, where the rest of
	// its policy is not in force.
	StoreAlways bool

	// Pages is where Rest leaves memory, and where the queue looks for it first.
	// Queues of one type may share it. It may be nil.
	Pages *sync.Pool

	// Hash spreads keys over its low bits. The default suits any type, and is slower.
	Hash func(K) uint32

	// MaxCommitting bounds the items that wait for the store. More are refused
	// at once, as StoreRefused. Zero is no bound.
	MaxCommitting int

	// Shed is told of every item that leaves other than through Take or
	// DropOldest, the offered one included.
	Shed func(*Item[K, V], Reason)
}

// Queue holds the items that wait for one subscriber.
type Queue[K comparable, V any] struct {
	slab[K, V]
	classes  []classQueue[K, V]
	waiting  int
	sizes    int64
	inFlight room
	bound    Bound
	arrivals uint64

	controlled, commandsFirst bool

	budgets *budgets
	journal journal[K, V]
	hash    func(K) uint32
	onShed  func(*Item[K, V], Reason)

	// offered is the draft. A pointer to the caller's own item, which callbacks
	// look at, would move every item to the heap.
	offered Item[K, V]
}

// New returns an empty queue in normal mode.
func New[K comparable, V any](config Config[K, V]) (*Queue[K, V], error) {
	if n := len(config.Classes); n == 0 || n > math.MaxUint16+1 {
		return nil, errors.New("there must be between 1 and 65,536 classes")
	}
	q := &Queue[K, V]{
		slab:          slab[K, V]{spare: config.Pages},
		classes:       make([]classQueue[K, V], len(config.Classes)),
		commandsFirst: config.CommandsFirst,
		journal:       journal[K, V]{maxCommitting: config.MaxCommitting},
		onShed:        config.Shed,
	}
	if err := cmp.Or(q.SetBudgets(config.Budgets), q.SetBound(config.Bound)); err != nil {
		return nil, err
	}
	if q.hash = config.Hash; q.hash == nil {
		q.hash = hashOf[K]
	}
	for i, class := range config.Classes {
		if err := class.validate(); err != nil {
			return nil, fmt.Errorf("class %q: %w", class.Name, err)
		}
		c := &q.classes[i]
		c.kind, c.policy, c.rule = class.Kind, class.Policy, config.Rule
		c.policy.Always = class.Policy.Always || !config.Switched
		c.inForce = c.policy.Always
		c.storeAlways = config.StoreAlways && class.Policy.Use == Durable
		c.exclusive = config.Concurrent && (class.Kind == State || class.Kind == Command && class.Keyed)
	}
	return q, nil
}

// SetLimit replaces a class's limit. What already waits stays.
func (q *Queue[K, V]) SetLimit(class, limit int) { q.classes[class].policy.Limit = limit }

// SetBudgets replaces the budgets. Every tenant starts with a full bucket.
func (q *Queue[K, V]) SetBudgets(rates []float64) error {
	budgets, err := newBudgets(rates)
	if err == nil {
		q.budgets = budgets
	}
	return err
}

// Take gives out the item to be served next. It can fail while Len is not
// zero: what waits may be committing, or its key may be in flight.
func (q *Queue[K, V]) Take(now time.Duration, ticket *Ticket[K, V]) bool {
	if q.waiting == 0 {
		return false
	}
	var (
		best  *classQueue[K, V]
		first *node[K, V]
		chose ref
	)
	for i := range q.classes {
		c := &q.classes[i]
		if c.waiting == 0 {
			continue
		}
		r := q.candidate(now, c)
		if r == none {
			continue
		}
		if n := q.at(r); best == nil || q.precedes(c, n, best, first) {
			best, first, chose = c, n, r
		}
	}
	if best != nil {
		ticket.item, ticket.arrival, ticket.storage = first.item, first.arrival, first.storage
		q.inFlight.add(first.item.Size)
		if ticket.holds = best.holdsKeys(); ticket.holds {
			best.inFlight.hold(first.item.Key, first.item.Seq)
		}
		q.remove(best, chose, first)
	}
	q.tidy(now)
	return best != nil
}

// precedes reports whether node a of class ca is served before node b of cb.
func (q *Queue[K, V]) precedes(ca *classQueue[K, V], a *node[K, V], cb *classQueue[K, V], b *node[K, V]) bool {
	if ca.kind != cb.kind && (q.controlled || q.commandsFirst && max(ca.kind, cb.kind) == Command) {
		return ca.kind > cb.kind
	}
	return a.arrival < b.arrival
}

func (q *Queue[K, V]) byArrival(a, b ref) int { return cmp.Compare(q.at(a).arrival, q.at(b).arrival) }

// Done frees a ticket's key and room and, if the store may hold its item, queues the removal.
func (q *Queue[K, V]) Done(ticket *Ticket[K, V]) {
	q.inFlight.deduct(ticket.item.Size)
	if ticket.holds {
		q.free(&q.classes[ticket.item.Class], ticket.item.Key)
	}
	if ticket.storage != inMemory {
		q.journal.forget(&ticket.item)
	}
}

// DropOldest removes the earliest arrival whatever its class, as a full transport
// buffer would. What the store has, or is being given, is out of a transport's
// reach, so a class with such an item at its front is passed over.
func (q *Queue[K, V]) DropOldest() (Item[K, V], bool) {
	c := q.earliest(func(c *classQueue[K, V]) ref {
		if c.head == none || q.at(c.head).storage != inMemory {
			return none
		}
		return c.head
	})
	if c == nil {
		return Item[K, V]{}, false
	}
	n := q.at(c.head)
	item := n.item
	q.remove(c, c.head, n)
	return item, true
}

// earliest returns the class whose pick arrived first, or nil if none has a pick.
func (q *Queue[K, V]) earliest(pick func(*classQueue[K, V]) ref) (found *classQueue[K, V]) {
	arrival := uint64(math.MaxUint64)
	for i := range q.classes {
		c := &q.classes[i]
		if r := pick(c); r != none && q.at(r).arrival < arrival {
			found, arrival = c, q.at(r).arrival
		}
	}
	return found
}

// tidy gives memory back if the queue is empty.
func (q *Queue[K, V]) tidy(now time.Duration) {
	if q.waiting == 0 && len(q.pages) > 1 && q.shrink(now) {
		for i := range q.classes {
			q.classes[i].dropIndexes()
		}
	}
}

// Rest gives up the memory of a queue that holds nothing.
func (q *Queue[K, V]) Rest() {
	if q.waiting > 0 || q.inFlight.items > 0 {
		return
	}
	q.giveUp(0)
	if j := &q.journal; !j.inFlight && len(j.removals) == 0 {
		j.write, j.nodes, j.removals = Write[K, V]{}, nil, nil
	}
	for i := range q.classes {
		c := &q.classes[i]
		if len(c.latest.buckets) > fewBuckets {
			c.dropIndexes()
		}
		c.inFlight.others, c.freed = nil, nil
	}
}

// AtLimit reports whether some class has filled its limit, so that waiting for
// more of it is no use.
func (q *Queue[K, V]) AtLimit() bool {
	for i := range q.classes {
		if c := &q.classes[i]; c.inForce && c.waiting > 0 && c.full() {
			return true
		}
	}
	return false
}

// Len counts the items that wait or are committing, and not those in flight.
func (q *Queue[K, V]) Len() int { return q.waiting }

// ClassLen is Len for one class.
func (q *Queue[K, V]) ClassLen(class int) int { return q.classes[class].waiting }

// Held is the sizes of the items that wait or are in flight.
func (q *Queue[K, V]) Held() int64 { return q.sizes + q.inFlight.bytes }

// Bytes is the sizes of the waiting items plus the memory that the queue
// retains, reckoned in the same way on every platform.
func (q *Queue[K, V]) Bytes() int64 {
	const refBytes, itemBytes = 4, 32
	total := q.sizes + int64(q.capacity())*nodeBytes + int64(q.journal.retained())*itemBytes
	for i := range q.classes {
		total += int64(len(q.classes[i].latest.buckets)+len(q.classes[i].ranking)) * refBytes
	}
	return total
}

// OldestDue says when the oldest unserved update at the front of any class was
// due. An update counts until its key is served, even if it has been replaced,
// so coalescing cannot hide a stalled handler.
func (q *Queue[K, V]) OldestDue() (due time.Duration, ok bool) {
	for i := range q.classes {
		if head := q.classes[i].head; head != none && (!ok || q.at(head).since < due) {
			due, ok = q.at(head).since, true
		}
	}
	return due, ok
}

// Each visits everything that waits or is committing, class by class, in order
// of arrival. visit must not change the queue.
func (q *Queue[K, V]) Each(visit func(item *Item[K, V], stored bool)) {
	for i := range q.classes {
		for r := q.classes[i].head; r != none; r = q.at(r).next {
			n := q.at(r)
			visit(&n.item, n.storage == stored)
		}
	}
}

// InOrder returns the items of these tickets and all that waits or is committing,
// in order of arrival. They are valid until the queue or a ticket changes.
func (q *Queue[K, V]) InOrder(tickets []*Ticket[K, V]) []*Item[K, V] {
	type placed struct {
		item    *Item[K, V]
		arrival uint64
	}
	all := make([]placed, 0, len(tickets)+q.waiting)
	for _, t := range tickets {
		all = append(all, placed{&t.item, t.arrival})
	}
	for i := range q.classes {
		for r := q.classes[i].head; r != none; r = q.at(r).next {
			all = append(all, placed{&q.at(r).item, q.at(r).arrival})
		}
	}
	slices.SortFunc(all, func(a, b placed) int { return cmp.Compare(a.arrival, b.arrival) })
	items := make([]*Item[K, V], len(all))
	for i := range all {
		items[i] = all[i].item
	}
	return items
}
