package subscription

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

const (
	// alertWindows is how many windows running a subscriber must fall behind.
	alertWindows = 3
	// maxIncidents keeps a bus that complains without end from filling the report.
	maxIncidents = 100
)

// history is a subscription's course through windows and phases.
type history struct {
	window           schedule.Window
	boundary, settle timeline.Timer
	lastMoved        time.Duration
	behindFor        int   // windows
	behindFrom       int64 // the queue before those

	samples     []report.Sample
	phases      []summary // and then the drain
	accounts    []report.Account
	transitions []report.Transition
	alerts      []report.Alert
	incidents   []report.Incident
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
func (s *Subscription) startHistory() {
	h := &s.history
	h.samples = make([]report.Sample, 0, int(s.plan.Length/s.plan.Scenario.Window)+len(s.plan.Phases)+1)
	for range len(s.plan.Phases) + 1 {
		h.phases = append(h.phases, newSummary(s.plan))
	}
	h.accounts = make([]report.Account, len(s.classes))
	h.boundary = s.timer(timeline.Boundary, s.crossBoundary)
	h.settle = s.timer(timeline.FaultEnd, func() { s.gauges.settled.on = true })
	h.window = s.plan.After(schedule.Window{})
	s.line.Set(&h.boundary, h.window.End)
	s.enterPhase(0)
}

func (s *Subscription) crossBoundary() {
	closed := s.history.window
	s.closeWindow(closed)
	s.history.window = s.plan.After(closed)
	s.line.Set(&s.history.boundary, s.history.window.End)
	if next := s.history.window.Phase; next != closed.Phase {
		s.closePhase(closed.Phase, closed.End)
		s.enterPhase(next)
	}
	if *s.plan.Phases[min(s.history.window.Phase, len(s.plan.Phases)-1)].Control {
		s.switchIfDue()
	}
}

func (s *Subscription) enterPhase(index int) {
	s.ledger.Enter(index)
	if s.gauges.phase.queueMax = s.gauges.queue.Value(); s.gauges.census != nil {
		s.gauges.census.Grew = true
	}
	if index == len(s.plan.Phases) {
		return
	}
	s.member.EnterPhase(index)
	phase, settle := &s.plan.Phases[index], s.plan.Scenario.SLO.Settle
	if phase.Role == scenario.Controlled && settle != nil && *settle < phase.Duration {
		s.line.Set(&s.history.settle, phase.Start+*settle)
	}
}

func (s *Subscription) closeWindow(w schedule.Window) {
	g, length := s.gauges, w.End-w.Start
	g.levels(w.End, s.backlog(), s.member.Busy())
	s.ledger.Staleness(w.End, g.staleness)
	for class, staleness := range g.staleness {
		g.stale(uint8(class), staleness)
	}
	busy := g.busy.Cut(w.End)
	g.phase.busyArea += busy
	g.phase.queueArea += g.queue.Cut(w.End)

	ages := &g.window.ageEnd
	measured := g.work.Close(control.Window{
		Length: length, AgeP99: ages.Percentile(99), Queue: int(g.queue.Value()), Offered: g.window.arrived,
		Busy: time.Duration(min(busy, math.MaxInt64/2)), Workers: s.member.Workers(),
	}, ages.Len(), func() time.Duration { return s.ledger.OldestAge(w.End) })
	p50, p99, oldest := ages.Percentile(50), measured.AgeP99, ages.Max()
	if ages.Len() == 0 {
		p50, oldest = p99, p99
	}
	sample := report.Sample{
		Arrived: g.window.arrived, ArrivalRate: float64(g.window.arrived) / length.Seconds(),
		Completed: g.window.completed, CompletionRate: float64(g.window.completed) / length.Seconds(),
		Queue: g.queue.Value(), MailboxBytes: s.member.Bytes(), Busy: busyMillis(busy),
		AgeP50: report.ToMillis(p50), AgeP99: report.ToMillis(p99), AgeMax: report.ToMillis(oldest),
		Staleness: report.ToMillis(g.window.staleness), Mode: s.mode.current(),
	}
	if s.mode.controller != nil {
		s.mode.controller.Observe(measured)
	}
	s.cfg.Observer.WindowClosed(s.declared.Name, w, sample)
	s.watchForFallingBehind(w.End, sample)
	s.history.samples = append(s.history.samples, sample)
	ages.Reset()
	g.window = windowGauges{ageEnd: *ages}
}

func (s *Subscription) watchForFallingBehind(at time.Duration, sample report.Sample) {
	h, before := &s.history, int64(0)
	if len(h.samples) > 0 {
		before = h.samples[len(h.samples)-1].Queue
	}
	// At a rendezvous the excess never arrives: it stays in the bus.
	slipping := sample.Queue > before && (sample.Arrived > sample.Completed || s.admission.rendezvous)
	switch alerted := h.behindFor == alertWindows; {
	case alerted && sample.Queue > h.behindFrom:
		return // one alert stands until it has caught up
	case alerted || !slipping:
		h.behindFor, h.behindFrom = 0, sample.Queue
		return
	}
	if h.behindFor++; h.behindFor == alertWindows {
		alert := report.Alert{Subscriber: s.declared.Name, At: report.ToMillis(at), Name: report.FallingBehind}
		h.alerts = append(h.alerts, alert)
		s.cfg.Observer.AlertRaised(alert)
	}
}

func (s *Subscription) closePhase(index int, at time.Duration) {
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
	s.member.CheckStore()
}

func (s *Subscription) summarise(measured *span, length time.Duration, into *summary) {
	measured.summarise(length, into)
	into.stats.InFlight, into.stats.QueueEnd, into.stats.MailboxBytes = s.ledger.Held(), s.gauges.queue.Value(), s.member.Bytes()
}

// incident records an incident, or extends the last if it says the same again.
func (s *Subscription) incident(at, until time.Duration, what string) {
	incidents := s.history.incidents
	if last := len(incidents) - 1; last >= 0 && until == 0 && incidents[last].What == what {
		incidents[last].Until = report.ToMillis(at)
	} else if len(incidents) < maxIncidents+len(s.declared.Faults) {
		s.history.incidents = append(incidents, report.Incident{
			Subscriber: s.declared.Name, At: report.ToMillis(at), Until: report.ToMillis(until), What: what,
		})
	}
}
