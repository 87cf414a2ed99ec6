// Package waits finds out why a subscriber's events wait, as a profiler finds out where a
// program spends its time. Now and then the backlog and the roster fill in a Look, which
// costs a delivery nothing. A Profile then traces each window's backlog to what built it up.
package waits

import "github.com/pressurelab/pressurelab/lab/report"

// Reason is why an event waits, or why a worker is not at new work.
type Reason uint8

const (
	Capacity Reason = iota // the workers are at new work, and there is more
	Repeats
	Poison
	RetryDelay
	Resource
	Slowdown
	RateLimit
	Publishing
	Stall
	Crash
	Away
	StartUp
	Rebalance
	Link
	Batch

	// Why a worker has nothing to do while events wait.
	Partitions
	Keys
	Prefetch
	Window
	Bus

	reasons
)

// takeWorkers are the reasons that slow the work on a backlog, whatever built it up.
var takeWorkers = []Reason{Repeats, Poison, Resource, Slowdown, RateLimit, Publishing, Stall, Crash, Away, StartUp, Rebalance}

var kinds = [reasons]report.CauseKind{
	Capacity: report.CauseCapacity, Repeats: report.CauseRepeats, Poison: report.CausePoison, RetryDelay: report.CauseRetryDelay,
	Resource: report.CauseResource, Publishing: report.CauseBlocking, Stall: report.CauseStall, Crash: report.CauseCrash,
	Away: report.CauseAway, Rebalance: report.CauseRebalance, Link: report.CauseLink, Batch: report.CauseBatch,
	Partitions: report.CausePartitions, Prefetch: report.CausePrefetch, Window: report.CauseWindow, Bus: report.CauseBus,
	Slowdown: report.CauseSlowdown, RateLimit: report.CauseRateLimit, StartUp: report.CauseStartUp, Keys: report.CauseKeys,
}

// Tally is an amount for each reason.
type Tally [reasons]float64

func (t *Tally) sum() (sum float64) {
	for _, amount := range t {
		sum += amount
	}
	return sum
}

// spread adds an amount, divided as another tally is. The conversion forbids a fused
// multiply-add, which only some processors have.
func (t *Tally) spread(amount float64, like *Tally) {
	if sum := like.sum(); sum > 0 {
		for r, part := range like {
			t[r] += float64(amount * (part / sum))
		}
	}
}

// Look is how things stand at one instant. The backlog has its say before the members.
type Look struct {
	// Idleness is why a free worker gets none of the events that wait.
	Idleness Reason

	events       Tally
	workers      Tally     // that are wanted and not idle
	absent       Tally     // of those, the ones whose member is out
	idle         float64   // workers
	bound        []float64 // by member, the events that only it can take
	behind       float64   // of those, the ones behind new work
	seen, inHand float64
}

// Hold counts events that no worker has, and that wait for a reason of their own.
func (l *Look) Hold(why Reason, events int) {
	l.events[why] += float64(events)
	l.seen += float64(events)
}

// HoldInHand counts events that a worker has, and cannot get on with.
func (l *Look) HoldInHand(why Reason, events int) {
	l.events[why] += float64(events)
	l.inHand += float64(events)
}

// Bind counts events that only one member can take.
func (l *Look) Bind(member, events int) {
	for len(l.bound) <= member {
		l.bound = append(l.bound, 0)
	}
	l.bound[member] += float64(events)
}

// Member counts one that is in, after its events have been bound. They wait for whatever its busy workers do.
func (l *Look) Member(member int, busy *Tally, idle int) {
	l.idle += float64(idle)
	all := busy.sum()
	if all == 0 {
		return
	}
	var bound float64
	if member < len(l.bound) {
		bound = l.bound[member] / all
	}
	l.workers[Capacity] += busy[Capacity]
	l.behind += float64(bound * busy[Capacity])
	for r := Capacity + 1; busy[Capacity] != all && r < reasons; r++ {
		l.workers[r] += busy[r]
		l.events[r] += float64(bound * busy[r])
	}
	l.seen += float64(bound * all)
}

// Absent counts the workers of a member that is wanted, and is out.
func (l *Look) Absent(why Reason, workers int) { l.absent[why] += float64(workers) }

// Frozen counts the workers of a stalled process, which its member takes for idle.
func (l *Look) Frozen(workers int) {
	l.Absent(Stall, workers)
	l.idle -= float64(workers)
}

// finish gives the rest of a queue to the workers. Events that any of them could take wait
// for what all of them do. Those behind one member's new work wait for lack of capacity, but
// for the share of the workers that could be helping.
func (l *Look) finish(queue float64) {
	unused := l.absent
	if unused.sum() > 0 && l.Idleness == Partitions { // fewer members share partitions less evenly
		unused.spread(l.idle, &l.absent)
	} else {
		unused[l.Idleness] += max(0, l.idle)
	}
	all := unused
	all.spread(l.workers.sum(), &l.workers)
	l.events.spread(max(0, queue-l.seen), &all)
	unused[Capacity] = l.workers.sum()
	l.events.spread(l.behind, &unused)
}
