package books

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/lease"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Observer is told of a run's course as it goes. It must not block.
type Observer interface {
	PhaseStarted(phase int) // len(Plan.Phases) for the final drain
	WindowClosed(subscriber string, window schedule.Window, sample report.Sample)
	AlertRaised(report.Alert)
	ModeChanged(report.Transition)
}

// Unobserved is an Observer that does nothing.
type Unobserved struct{}

func (Unobserved) PhaseStarted(int)                                    {}
func (Unobserved) WindowClosed(string, schedule.Window, report.Sample) {}
func (Unobserved) AlertRaised(report.Alert)                            {}
func (Unobserved) ModeChanged(report.Transition)                       {}

// PassWindow returns the window after w, and announces the phase if it starts one.
func PassWindow(plan *schedule.Plan, w schedule.Window, observer Observer) schedule.Window {
	next := plan.After(w)
	if next.Phase != w.Phase {
		observer.PhaseStarted(next.Phase)
	}
	return next
}

// Inventory is the subscriber's own word at the end of a window. The zero value is one that has nothing.
type Inventory struct {
	Working      bool // it is not idle
	Workers      int
	MailboxBytes int64
	Holdings     func(visit func(lease.Holding)) // every event that it can show, some of them twice
}

// history is a subscriber's course through windows and phases.
type history struct {
	window   schedule.Window
	mode     report.Mode
	slippage slippage

	samples     []report.Sample
	phases      []summary // and then the drain
	transitions []report.Transition
	alerts      []report.Alert
	scalings    []report.Scaling
}

// summary is a phase's figures before they have names.
type summary struct {
	stats            report.Stats
	lateness         report.Dist
	classes, tenants []report.Part
}

func newSummary(plan *schedule.Plan) summary {
	return summary{classes: make([]report.Part, len(plan.Classes)), tenants: make([]report.Part, len(plan.Scenario.Tenants))}
}

// openHistory makes room for every planned window and phase, so that the lab's
// own notes do not show as growth of the heap.
func (b *Books) openHistory() {
	h := &b.history
	h.samples = make([]report.Sample, 0, int(b.plan.Length/b.plan.Scenario.Window)+len(b.plan.Phases)+1)
	for range len(b.plan.Phases) + 1 {
		h.phases = append(h.phases, newSummary(b.plan))
	}
	h.window, h.mode = b.plan.After(schedule.Window{}), report.Normal
	b.enterPhase(0)
}

// ModeChanged records that the subscriber's policies have come into force, or gone out of it.
func (b *Books) ModeChanged(mode report.Mode) {
	transition := report.Transition{Subscriber: b.declared.Name, At: report.ToMillis(b.line.At), Mode: mode}
	b.history.mode, b.history.transitions = mode, append(b.history.transitions, transition)
	b.cfg.Observer.ModeChanged(transition)
}

// Scaled records an autoscaler's decision, and the backlog that it saw.
func (b *Books) Scaled(from, to int, backlog int64) {
	b.history.scalings = append(b.history.scalings, report.Scaling{At: report.ToMillis(b.line.At), Subscriber: b.declared.Name, From: from, To: to, Backlog: backlog})
}

// Window returns the window that is open.
func (b *Books) Window() schedule.Window { return b.history.window }

// CloseWindow is called at the end of the open window. It closes the phase too if that
// is over, and returns what a controller goes by.
func (b *Books) CloseWindow(inventory Inventory) control.Window {
	closed := b.history.window
	measured := b.closeWindow(closed, inventory)
	b.history.window = b.plan.After(closed)
	if next := b.history.window.Phase; next != closed.Phase {
		b.closePhase(closed.Phase, closed.End, inventory)
		b.enterPhase(next)
	}
	return measured
}

func (b *Books) enterPhase(index int) {
	b.ledger.Counts.Enter(index)
	b.gauges.phaseIndex = index
	if b.gauges.census != nil {
		b.gauges.census.Grew = true
	}
	if index == len(b.plan.Phases) {
		return
	}
	phase, settle := &b.plan.Phases[index], b.plan.Scenario.SLO.Settle
	if phase.Role == scenario.Controlled && settle != nil && *settle < phase.Duration {
		b.line.Schedule(phase.Start+*settle, timeline.FaultEnd, func() {
			b.gauges.settled.on = true
			b.measure(b.line.At)
		})
	}
}

func (b *Books) closeWindow(w schedule.Window, inventory Inventory) control.Window {
	g, length := b.gauges, w.End-w.Start
	b.ledger.Pass(w.End)
	b.measure(w.End)
	b.ledger.Staleness(w.End, g.staleness)
	for class, staleness := range g.staleness {
		g.stale(uint8(class), staleness)
	}
	busy := g.busy.Cut(w.End)
	g.phase.busyArea += busy
	g.phase.queueArea += g.queue.Cut(w.End)
	g.phase.holdingArea += g.holding.Cut(w.End)
	g.phase.blockedArea += g.blocked.Cut(w.End)
	g.foldWindow()

	ages := &g.window.ageEnd
	p99 := ages.P99()
	measured := g.work.Close(control.Window{
		Length: length, AgeP99: p99, Queue: int(g.queue.Value()), Offered: g.window.arrived,
		Busy: time.Duration(min(busy, math.MaxInt64/2)), Workers: inventory.Workers,
	}, ages.Len(), func() time.Duration { return b.ledger.OldestAge(w.End) })
	p50, oldest := min(ages.Percentile(50), p99), ages.Max()
	if ages.Len() == 0 {
		p50, p99, oldest = measured.AgeP99, measured.AgeP99, measured.AgeP99
	}
	sample := report.Sample{
		Arrived: g.window.arrived, ArrivalRate: float64(g.window.arrived) / length.Seconds(),
		Completed: g.window.completed, CompletionRate: float64(g.window.completed) / length.Seconds(),
		Deliveries: g.window.deliveries, QueueMax: g.window.queueMax, Lag: b.partitions.worstLag(),
		Queue: g.queue.Value(), MailboxBytes: inventory.MailboxBytes, Busy: busyMillis(busy),
		AgeP50: report.ToMillis(p50), AgeP99: report.ToMillis(p99), AgeMax: report.ToMillis(oldest),
		Staleness: report.ToMillis(g.window.staleness), Mode: b.history.mode,
		Members: int(b.Members.paid.Value()), MembersReady: b.Members.ready,
	}
	if b.declared.Role == scenario.Slow && w.Phase < len(b.plan.Phases) && b.plan.Phases[w.Phase].Role == scenario.Recovery {
		sample.Overdue = b.ledger.HeldSince(w.End - b.plan.SLOs[b.declared.Index].Recovery.AgeP99)
	}
	b.cfg.Observer.WindowClosed(b.declared.Name, w, sample)
	b.closeWaits(w, sample)
	b.watchForFallingBehind(w.End, sample)
	b.history.samples = append(b.history.samples, sample)
	ages.Reset()
	g.window = windowGauges{ageEnd: *ages, queueMax: g.queue.Value()}
	return measured
}

func (b *Books) closePhase(index int, at time.Duration, inventory Inventory) {
	g, into, start := b.gauges, &b.history.phases[index], b.plan.Length
	if index < len(b.plan.Phases) {
		start = b.plan.Phases[index].Start
	}
	b.summarise(&g.phase, at-start, inventory, into)
	if into.stats.Waits = b.waits.ClosePhase(); b.shared {
		b.Members.closePhase(at, index == len(b.plan.Phases), &into.stats)
		into.stats.Partitions = b.partitions.closePhase()
	}
	if g.settled.on {
		into.stats.Settled = &report.Settled{
			AgeEnd: g.settled.ageEnd.Dist(), QueueMax: g.settled.queueMax, StalenessMax: report.ToMillis(g.settled.staleness),
		}
		g.settled.ageEnd.Reset()
		g.settled = settledGauges{ageEnd: g.settled.ageEnd}
	}
	g.phase.moveTo(&g.total)
	b.ledger.Audit(at, func(found func(schedule.Message)) {
		b.holdings(inventory, func(h lease.Holding) { found(h.Message) })
	})
}

func (b *Books) summarise(measured *span, length time.Duration, inventory Inventory, into *summary) {
	measured.summarise(length, into)
	into.stats.InFlight, into.stats.QueueEnd, into.stats.MailboxBytes = b.ledger.Held(), b.gauges.queue.Value(), inventory.MailboxBytes
}

// holdings adds to the subscriber's those of which only the books have heard.
func (b *Books) holdings(inventory Inventory, visit func(lease.Holding)) {
	if inventory.Holdings != nil {
		inventory.Holdings(visit)
	}
	for _, m := range b.Bus.remaining {
		visit(lease.Holding{Message: m, Place: lease.InQueue})
	}
	for _, m := range b.stragglers {
		visit(lease.Holding{Message: m, Place: lease.WithSender})
	}
}
