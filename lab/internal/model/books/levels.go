package books

import "time"

// Levels are how things stand when an instant's moves are over, so that an event which
// is served at once never counts as queued.
type Levels struct {
	Waiting int // events that the lab can see, and no worker has
	Busy    int // workers
	Senders int // that are kept waiting
}

// Measure records the levels, which hold until the next call.
func (b *Books) Measure(levels Levels) {
	b.gauges.last = levels
	b.measure(b.line.At)
}

// measure adds a backlog that the lab cannot see, which shows as events that are due and have not come.
func (b *Books) measure(at time.Duration) {
	g := b.gauges
	queue := int64(g.last.Waiting)
	if b.unseen {
		queue += b.ledger.Unseen(b.line.At) + b.ledger.InBus()
	}
	g.queue.Set(at, queue)
	g.busy.Set(at, int64(g.last.Busy))
	g.holding.Set(at, int64(min(1, g.last.Senders)))
	b.Members.backlogged.Set(at, min(1, queue))
	g.phase.senders = max(g.phase.senders, int64(g.last.Senders))
	g.window.queueMax = max(g.window.queueMax, queue)
	if g.settled.on {
		g.settled.queueMax = max(g.settled.queueMax, queue)
	}
	if g.census != nil && g.census.Grew {
		g.followCensus()
	}
}

// BufferFull notes who has filled the buffer, now and then.
func (b *Books) BufferFull() {
	const every = 16
	g := b.gauges
	if g.phase.full++; g.census != nil && g.phase.full%every == 1 {
		for i := range g.phase.classes {
			g.phase.classes[i].buffered += g.census.Classes[i]
		}
		for i := range g.phase.tenants {
			g.phase.tenants[i].buffered += g.census.Tenants[i]
		}
	}
}

// Publishing counts in or out a worker that waits for the bus to take what follows its events.
func (b *Books) Publishing(change int64) {
	g := b.gauges
	g.publishing += change
	g.blocked.Set(b.line.At, min(1, g.publishing))
}

// WaitedForSlot and HeldSlot record a handling's use of its resource.
func (b *Books) WaitedForSlot(d time.Duration) { b.gauges.phase.slotsWaited += float64(d) }
func (b *Books) HeldSlot(d time.Duration)      { b.gauges.phase.slotsHeld += float64(d) }

// CallRefused records a handling for which its resource had no room.
func (b *Books) CallRefused() {
	b.Moved()
	b.gauges.phase.callsRefused++
}

// LimitsHeldBytes reports whether the books want to hear what each member Holds.
func (b *Books) LimitsHeldBytes() bool { return b.gauges.limitsHeldBytes }

// Holds records the payload that one member has.
func (b *Books) Holds(bytes int64) { b.gauges.phase.heldBytes = max(b.gauges.phase.heldBytes, bytes) }

// Unfinished returns how many events are due and have no outcome, for a backlog that the lab cannot see.
func (b *Books) Unfinished() int64 { return b.ledger.Unseen(b.line.At) + b.ledger.Held() }

// StoodStill records by how much a user's handler or store overran.
func (b *Books) StoodStill(d time.Duration) {
	b.gauges.phase.standstill = max(b.gauges.phase.standstill, d)
}

// ArrivedLate records how long the lab itself kept some events from arriving.
func (b *Books) ArrivedLate(by time.Duration) { b.gauges.phase.lateness.Record(by) }
