// Package timeline orders what the model's parts will do later. It reads no clock:
// a driver hands it the time.
//
// A timeline keeps two times. Work is paced by the instant for which each step was
// scheduled, so that a late timer costs no capacity. Ages are measured at the instant
// that the driver says it is, so that the same lateness is not hidden.
package timeline

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/cacheline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/minheap"
)

// Never is later than any instant of a run.
const Never = time.Duration(math.MaxInt64)

// Rank orders the timers of one instant. All of them ring before a driver brings an
// event of that instant, and those of one rank ring in the order in which they were set.
type Rank uint8

const (
	Boundary Rank = iota // so that what happens at a window's end belongs to the next
	FaultEnd
	Fault
	Completion // before a timeout, so that finishing at the deadline is in time
	Commit
	Timeout
	Arrival // what one part passes to another, once both have had their turn
)

// Timer is something to do later. Its owner embeds it and sets it again and again,
// so that waiting allocates nothing.
type Timer struct {
	Rank Rank
	Ring func()

	at       time.Duration
	position int32 // in the heap, from 1; zero when it is not set
}

// Armed reports whether the timer is set.
func (t *Timer) Armed() bool { return t.position > 0 }

// At returns when an armed timer will ring.
func (t *Timer) At() time.Duration { return t.at }

// Timeline is the timers of parts that can affect one another. The zero value is at
// the start of a run.
type Timeline struct {
	At  time.Duration // the instant for which the present step was scheduled
	Now time.Duration // when the driver got round to it

	heap    minheap.Heap[time.Duration, *Timer]
	sets    uint64
	vacant  bool // the heap still has the timer that is ringing on top, where the next that is set can take its place
	stopped bool
	halted  atomic.Bool
}

type entry = minheap.Item[time.Duration, *Timer]

// Set arms a timer, or moves it.
func (l *Timeline) Set(t *Timer, at time.Duration) {
	if l.heap == nil {
		l.heap = cacheline.Make[entry](0)
	}
	if l.vacant && !t.Armed() {
		l.vacant, t.position = false, 1
	}
	l.tidy()
	l.sets++
	t.at = at
	l.heap.Set(entry{Key: at, Tie: uint64(t.Rank)<<56 | l.sets, Value: t, Position: &t.position})
}

// Schedule does something once.
func (l *Timeline) Schedule(at time.Duration, rank Rank, ring func()) {
	l.Set(&Timer{Rank: rank, Ring: ring}, at)
}

// Cancel disarms a timer, if it is set.
func (l *Timeline) Cancel(t *Timer) {
	if t.Armed() {
		l.tidy()
		l.heap.Remove(t.position)
	}
}

// Next returns when the first timer will ring. It is for a driver, between steps.
func (l *Timeline) Next() time.Duration {
	if len(l.heap) == 0 || l.stopped {
		return Never
	}
	return l.heap[0].Key
}

// Advance rings every timer up to and including now, all of them as late as that.
func (l *Timeline) Advance(now time.Duration) {
	l.Now = now
	for l.Next() <= now {
		l.ringFirst()
	}
	l.At = now
}

// CatchUp is Advance for a simulated clock, on which nothing is late.
func (l *Timeline) CatchUp(now time.Duration) {
	for next := l.Next(); next <= now; next = l.Next() {
		l.Now = next
		l.ringFirst()
	}
	l.At, l.Now = now, now
}

func (l *Timeline) ringFirst() {
	first := l.heap[0].Value
	l.At, l.vacant, first.position = first.at, true, 0
	first.Ring()
	if l.tidy(); l.halted.Load() {
		l.Stop()
	}
}

func (l *Timeline) tidy() {
	if l.vacant {
		l.vacant = false
		l.heap.Pop()
	}
}

// Stop silences the timers for good.
func (l *Timeline) Stop() { l.stopped = true }

// Halt stops the timeline after its next step, however many more are due. It is the one
// method that any goroutine may call.
func (l *Timeline) Halt() { l.halted.Store(true) }

// Stopped reports whether the run is over.
func (l *Timeline) Stopped() bool { return l.stopped }
