package program

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/feed"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

const (
	// A line is soon printed, so the broker is asked often. What is held waits for the answer.
	aimEvery, heldEvery = 4 * time.Millisecond, 100 * time.Millisecond

	// timerGap is how long after the last a commit is taken for a timer's.
	timerGap = time.Second

	// stopTime lets SIGSTOP reach every thread.
	stopTime = 5 * time.Millisecond
)

// aim waits for the moment at which killing a process would lose most, and reports whether
// it then has work in hand. A client that commits every 5 s loses an event only if it is
// killed between that commit and the event's end, which a blind kill nearly always misses.
func (r *Run) aim(p *instance, limit time.Duration) (inHand bool) {
	switch {
	case limit == 0:
		return r.busy(p)
	case r.Done == nil:
		return r.aimByCall(p, limit)
	}
	return r.aimByLine(p, limit) || r.aimByHeldLine(p, limit)
}

// aimByLine reports whether it has caught the broker ahead of a process. A commit that a
// timer sends is caught on its way, since the line may come before the broker could be asked.
// One that follows each event is not: the program may be waiting for it, to print its line.
func (r *Run) aimByLine(p *instance, limit time.Duration) bool {
	var (
		mu           sync.Mutex
		caught, over bool
		committedAt  = time.Now()
	)
	try := func(account feed.Account) bool {
		caught = caught || !over && r.catch(p, account)
		return caught
	}
	p.route.OnCommit(func(settles feed.Account) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(committedAt) > timerGap {
			try(settles)
		}
		committedAt = time.Now()
	})
	r.watch(p, limit, aimEvery, func(account feed.Account) bool {
		mu.Lock()
		defer mu.Unlock()
		return try(account)
	})
	p.route.OnCommit(nil)
	mu.Lock()
	defer mu.Unlock()
	over = true
	return caught
}

// watch reports whether found held for some account of the broker's within the limit.
func (r *Run) watch(p *instance, limit, every time.Duration, found func(feed.Account) bool) bool {
	for end := time.Now().Add(limit); time.Now().Before(end); {
		account, _ := r.look(r.lifetime) // one that failed settles nothing
		if found(account) {
			return true
		}
		if account.Standings == nil {
			every = heldEvery
		}
		select {
		case <-time.After(every):
		case <-p.ended:
			return false
		case <-r.lifetime.Done():
			return false
		}
	}
	return false
}

// aimByCall keeps one call waiting until the broker has settled its event, or the time is up.
func (r *Run) aimByCall(p *instance, limit time.Duration) (inHand bool) {
	r.locked(func() { p.holdsCall = true })
	holding := func(is func(schedule.Message) bool) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.ContainsFunc(p.heldCall, func(m schedule.Message) bool { return r.isOpen(m) && is(m) })
	}
	settled := func(account feed.Account) bool {
		return holding(func(m schedule.Message) bool { return r.events.open[m.Ref()].standing(account) == feed.Settled })
	}
	// The caller may have just given up, or be slow to make its first call.
	called := func(feed.Account) bool { return holding(func(schedule.Message) bool { return true }) }
	return r.watch(p, limit, heldEvery, called) && (r.watch(p, limit, heldEvery, settled) || r.watch(p, limit, heldEvery, called))
}

// ahead reports whether the broker has settled an event that a process has yet to print.
func (r *Run) ahead(p *instance, account feed.Account) bool {
	// On a queue the event may be another member's, whose line is only waiting to be read.
	var all []*instance
	r.locked(func() { all = slices.Clone(r.instances) })
	for _, other := range all {
		other.Flush()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	early := slices.ContainsFunc(r.mayHave(p), func(e *event) bool { return e.standing(account) == feed.Settled })
	r.record.AckedEarly = r.record.AckedEarly || early
	return early
}

// mayHave returns the open events that a process may have, or be given. The lock is held.
func (r *Run) mayHave(p *instance) []*event {
	return slices.DeleteFunc(slices.Collect(maps.Values(r.events.open)), func(e *event) bool {
		return r.layout.Partitions > 0 && r.events.readers[e.outgoing.Partition] != p
	})
}

// catch leaves a process frozen if the broker is ahead of it, so that the line cannot come before the kill.
func (r *Run) catch(p *instance, account feed.Account) bool {
	if !r.ahead(p, account) {
		return false
	}
	p.Freeze()
	time.Sleep(stopTime)
	if r.ahead(p, account) {
		return true
	}
	p.Thaw()
	return false
}

// aimByHeldLine is for a process whose broker was never caught ahead, which may only mean
// that its handling is too short. It is stopped at its next line. If the broker then stays
// behind, the acknowledgement waits for the line, and the kill finds work in hand for certain.
// If not, it is let go: a kill now would lose the line of work that has been done.
func (r *Run) aimByHeldLine(p *instance, limit time.Duration) (inHand bool) {
	var blind bool
	r.locked(func() { blind = r.account.Standings == nil })
	if blind && r.busy(p) || !p.HoldOutput() {
		return r.busy(p)
	}
	early := func(account feed.Account) bool { return r.ahead(p, account) }
	if r.watch(p, limit, heldEvery, early) {
		p.ReleaseOutput()
		return r.aimByLine(p, limit) || r.busy(p)
	}
	return r.markHeldLines(p)
}

// markHeldLines notes the events whose work a process may have done, though their lines are held.
// A program that skips what it has done will never print those, and nor will one that has lost them.
func (r *Run) markHeldLines(p *instance) (inHand bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	held := feed.Delivered
	if r.layout.Partitions > 0 {
		held = feed.Waiting
	}
	events := r.mayHave(p)
	for _, e := range events {
		e.atLine = e.atLine || e.standing(r.account) == held
	}
	return p.receipts > 0 && len(events) > 0
}

// busy reports whether a process is working through a backlog.
func (r *Run) busy(p *instance) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return p.receipts > 0 && len(r.mayHave(p)) > len(r.members) && time.Since(p.lastAt) < max(250*time.Millisecond, 3*r.probes.latency)
}
