package member

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gammazero/deque"

	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Resource is what a handling needs besides a worker. The members on one timeline share it.
type Resource interface {
	// Acquire says whether a batch may go on. If it must wait, its Release is called when it may.
	Acquire(*Batch) Grant

	// Release follows a handling, or a crash in the middle of one.
	Release(*Batch)

	// Abandon frees the workers of a crashed member that are still waiting.
	Abandon(*Member)

	// Pacing reports whether some batch waits only for time to pass.
	Pacing() bool
}

// Grant is a resource's answer.
type Grant uint8

const (
	Granted Grant = iota
	Deferred
	Refused
)

// Downstream is the rules of a scenario's resource: who may call it, and how much slower it is then.
type Downstream struct {
	Fails bool // a call for which there is no room

	slots, held int
	slowdown    []slowdown

	// Calls are paced as if each had a time of its own, an interval after the last,
	// before which it may come by as much as the burst.
	interval, burst, next time.Duration
}

type slowdown struct {
	held   int
	factor float64
}

// NewDownstream returns one that nobody has called.
func NewDownstream(r scenario.Resource) *Downstream {
	d := &Downstream{Fails: r.WhenFull == scenario.ExcessFails, slots: cmp.Or(r.Slots, math.MaxInt)}
	if r.Rate > 0 {
		d.interval = time.Duration(math.Round(float64(time.Second) / r.Rate))
		d.burst = time.Duration(max(0, r.Rate-1) * float64(d.interval))
	}
	for _, held := range slices.Sorted(maps.Keys(r.Slowdown)) {
		d.slowdown = append(d.slowdown, slowdown{held, r.Slowdown[held]})
	}
	return d
}

// OpensAt returns when the next call may begin: never, while every slot is held.
func (d *Downstream) OpensAt() time.Duration {
	if d.held == d.slots {
		return timeline.Never
	}
	return d.next - d.burst
}

// Enter begins a call, and returns what its time is multiplied by.
func (d *Downstream) Enter(now time.Duration) (factor float64) {
	d.held++
	d.next = max(d.next, now) + d.interval
	above := slices.IndexFunc(d.slowdown, func(s slowdown) bool { return s.held >= d.held })
	switch {
	case len(d.slowdown) == 0:
		return 1
	case above < 0:
		return d.slowdown[len(d.slowdown)-1].factor
	case above == 0:
		return d.slowdown[0].factor
	}
	from, to := d.slowdown[above-1], d.slowdown[above]
	return from.factor + (to.factor-from.factor)*float64(d.held-from.held)/float64(to.held-from.held)
}

// Leave ends a call.
func (d *Downstream) Leave() { d.held-- }

// shared lets batches at a Downstream, first come, first served.
type shared struct {
	*Downstream
	line    *timeline.Timeline
	waiting deque.Deque[*Batch]
	opens   timeline.Timer
}

// NewResource returns a scenario's resource, with every slot free.
func NewResource(r scenario.Resource, line *timeline.Timeline) Resource {
	return share(NewDownstream(r), line)
}

// NewRateLimit returns a resource that lets handlings begin evenly, with no burst. It need not be released.
func NewRateLimit(perSecond float64, line *timeline.Timeline) Resource {
	d := NewDownstream(scenario.Resource{Rate: perSecond})
	d.burst = 0
	return share(d, line)
}

func share(d *Downstream, line *timeline.Timeline) *shared {
	s := &shared{Downstream: d, line: line}
	s.opens = timeline.Timer{Rank: timeline.Timeout, Ring: s.admit}
	return s
}

func (s *shared) Acquire(b *Batch) Grant {
	switch {
	case s.waiting.Len() == 0 && s.OpensAt() <= s.line.At:
		b.slowdown = s.Enter(s.line.At)
		return Granted
	case s.Fails:
		return Refused
	}
	s.waiting.PushBack(b)
	s.admit()
	return Deferred
}

func (s *shared) Release(*Batch) {
	s.Leave()
	s.admit()
}

func (s *shared) admit() {
	for s.waiting.Len() > 0 {
		if at := s.OpensAt(); at > s.line.At {
			if at != timeline.Never && !s.opens.Armed() {
				s.line.Set(&s.opens, at)
			}
			return
		}
		b := s.waiting.PopFront()
		b.slowdown = s.Enter(s.line.At)
		b.Release()
	}
}

func (s *shared) Pacing() bool { return s.opens.Armed() }

func (s *shared) Abandon(m *Member) { withdraw(&s.waiting, m, func(b *Batch) { b.conclude(nil) }) }

// withdraw takes one member's batches out of a queue.
func withdraw(queue *deque.Deque[*Batch], m *Member, each func(*Batch)) {
	for range queue.Len() {
		if b := queue.PopFront(); b.member == m {
			each(b)
		} else {
			queue.PushBack(b)
		}
	}
}
