package station

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// alertWindows is how many windows running a subscriber must fall behind.
	alertWindows = 3
	// maxIncidents keeps a bus that complains without end from filling the report.
	maxIncidents = 100
	sweepStep    = 4096
)

// history is a station's course through windows and phases.
type history struct {
	window           schedule.Window
	boundary, settle alarm
	sweeping         alarm
	lastMoved        time.Duration
	behindFor        int   // windows
	behindFrom       int64 // the queue before those

	samples     []report.Sample
	phases      []summary // and then the drain
	accounts    []report.Account
	transitions []report.Transition
	alerts      []report.Alert
	incidents   []report.Incident

	arrivals, outcomes int64 // all that a Bare station counts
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

// startHistory makes room for every planned window and phase, so that the lab's
// own notes do not show as growth of the heap.
func (s *Station) startHistory() {
	h := &s.history
	h.samples = make([]report.Sample, 0, int(s.plan.Length/s.plan.Scenario.Window)+len(s.plan.Phases)+1)
	for range len(s.plan.Phases) + 1 {
		h.phases = append(h.phases, newSummary(s.plan))
	}
	h.accounts = make([]report.Account, len(s.classes))
	h.boundary = alarm{rank: boundaryRank, ring: s.crossBoundary}
	h.settle = alarm{rank: faultEndRank, ring: func() { s.gauges.settled.on = true }}
	h.sweeping = alarm{rank: boundaryRank, ring: s.sweep}
	h.window = s.plan.After(schedule.Window{})
	s.alarms.set(&h.boundary, h.window.End)
	s.enterPhase(0)
}

func (s *Station) crossBoundary() {
	closed := s.history.window
	s.closeWindow(closed)
	s.history.window = s.plan.After(closed)
	s.alarms.set(&s.history.boundary, s.history.window.End)
	if next := s.history.window.Phase; next != closed.Phase {
		s.closePhase(closed.Phase, closed.End)
		s.enterPhase(next)
	}
	allowed := *s.plan.Phases[min(s.history.window.Phase, len(s.plan.Phases)-1)].Control
	if s.controller != nil && allowed && s.controller.Switch() {
		s.queue.Switch(s.controller.Controlled())
		s.modeChanged(s.mode())
		s.sweep()
	}
}

// sweep applies the policies to the backlog in steps, between which a driver lets go
// of its lock, so that a sender on an outside bus is not held up by all of it.
func (s *Station) sweep() {
	if !s.queue.Sweep(s.at, sweepStep) {
		s.alarms.set(&s.history.sweeping, s.now+1)
	}
}

func (s *Station) enterPhase(index int) {
	s.ledger.Enter(index)
	s.gauges.joinedParts, s.gauges.phase.queueMax = true, s.gauges.queue.Value()
	if index == len(s.plan.Phases) {
		return
	}
	s.applySettings(index)
	phase, settle := &s.plan.Phases[index], s.plan.Scenario.SLO.Settle
	if phase.Role == scenario.Controlled && settle != nil && *settle < phase.Duration {
		s.alarms.set(&s.history.settle, phase.Start+*settle)
	}
}

func (s *Station) closeWindow(w schedule.Window) {
	g, length := s.gauges, w.End-w.Start
	g.levels(w.End, s.backlog(), s.crew.busy, s.queue)
	s.ledger.Staleness(w.End, g.staleness)
	for class, staleness := range g.staleness {
		g.stale(uint8(class), staleness)
	}
	busy := g.busy.Cut(w.End)
	g.phase.busyArea += busy
	g.phase.queueArea += g.queue.Cut(w.End)

	ages := &g.window.ageEnd
	p50, p99, oldest := ages.Percentile(50), ages.Percentile(99), ages.Max()
	if ages.Len() == 0 { // or a stalled handler would look healthy
		oldest = s.ledger.OldestAge(w.End)
		p50, p99 = oldest, oldest
	}
	sample := report.Sample{
		Arrived: g.window.arrived, ArrivalRate: float64(g.window.arrived) / length.Seconds(),
		Completed: g.window.completed, CompletionRate: float64(g.window.completed) / length.Seconds(),
		Queue: g.queue.Value(), MailboxBytes: s.queue.Bytes(), Busy: busyMillis(busy),
		AgeP50: report.ToMillis(p50), AgeP99: report.ToMillis(p99), AgeMax: report.ToMillis(oldest),
		Staleness: report.ToMillis(g.window.staleness), Mode: s.mode(),
	}
	if s.controller != nil {
		s.controller.Observe(control.Window{
			Length: length, AgeP99: p99, Queue: int(sample.Queue), Offered: sample.Arrived,
			Handled: g.window.handled, Busy: time.Duration(min(busy, math.MaxInt64/2)), Workers: s.crew.workers,
			Underfilled: g.window.fullness < 0,
		})
	}
	s.cfg.Observer.WindowClosed(s.member.Name, w, sample)
	s.watchForFallingBehind(w.End, sample)
	s.history.samples = append(s.history.samples, sample)
	ages.Reset()
	g.window = windowGauges{ageEnd: *ages}
}

func (s *Station) watchForFallingBehind(at time.Duration, sample report.Sample) {
	h, before := &s.history, int64(0)
	if len(h.samples) > 0 {
		before = h.samples[len(h.samples)-1].Queue
	}
	// At a rendezvous the excess never arrives: it stays in the bus.
	slipping := sample.Queue > before && (sample.Arrived > sample.Completed || s.door.rendezvous)
	switch alerted := h.behindFor == alertWindows; {
	case alerted && sample.Queue > h.behindFrom:
		return // one alert stands until it has caught up
	case alerted || !slipping:
		h.behindFor, h.behindFrom = 0, sample.Queue
		return
	}
	if h.behindFor++; h.behindFor == alertWindows {
		alert := report.Alert{Subscriber: s.member.Name, At: report.ToMillis(at), Name: report.FallingBehind}
		h.alerts = append(h.alerts, alert)
		s.cfg.Observer.AlertRaised(alert)
	}
}

func (s *Station) closePhase(index int, at time.Duration) {
	g, into, start := s.gauges, &s.history.phases[index], s.plan.Length
	if index < len(s.plan.Phases) {
		start = s.plan.Phases[index].Start
	}
	s.summarise(&g.phase, at-start, into)
	if g.settled.on {
		into.stats.Settled = &report.Settled{
			AgeEnd: g.settled.ageEnd.Dist(), QueueMax: g.settled.queueMax, StalenessMax: report.ToMillis(g.settled.staleness),
		}
		g.settled.ageEnd.Reset()
		g.settled = settledGauges{ageEnd: g.settled.ageEnd}
	}
	g.phase.moveTo(&g.total)
	s.ledger.Audit(at, s.holdings)
	s.vault.loadWanted = s.vault.loadWanted || len(s.vault.entries) > 0
}

func (s *Station) summarise(measured *span, length time.Duration, into *summary) {
	measured.summarise(length, into)
	into.stats.InFlight, into.stats.QueueEnd, into.stats.MailboxBytes = s.ledger.Held(), s.gauges.queue.Value(), s.queue.Bytes()
}

func (s *Station) mode() report.Mode {
	if s.controller != nil && s.controller.Controlled() {
		return report.Controlled
	}
	return report.Normal
}

func (s *Station) modeChanged(mode report.Mode) {
	transition := report.Transition{Subscriber: s.member.Name, At: report.ToMillis(s.at), Mode: mode}
	s.history.transitions = append(s.history.transitions, transition)
	s.cfg.Observer.ModeChanged(transition)
}

// incident records an incident, or extends the last if it says the same again.
func (s *Station) incident(at, until time.Duration, what string) {
	incidents := s.history.incidents
	if last := len(incidents) - 1; last >= 0 && until == 0 && incidents[last].What == what {
		incidents[last].Until = report.ToMillis(at)
	} else if len(incidents) < maxIncidents+len(s.member.Faults) {
		s.history.incidents = append(incidents, report.Incident{
			Subscriber: s.member.Name, At: report.ToMillis(at), Until: report.ToMillis(until), What: what,
		})
	}
}
