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

// alertWindows is how many windows running a subscriber must fall behind.
const alertWindows = 3

// history is a subscription's course through windows and phases.
type history struct {
	window           schedule.Window
	boundary, settle timeline.Timer
	lastMoved        time.Duration
	standstill       time.Duration // in this phase
	behindFor        int           // windows
	behindFrom       int64         // the queue before those

	samples     []report.Sample
	phases      []summary // and then the drain
	accounts    []report.Account
	transitions []report.Transition
	alerts      []report.Alert
	incidents   incidents

	// Of an outside bus.
	passedOver time.Duration      // when the last event of an absence that it delivered was due
	receiving  bool               // it had reason to be waiting when the run stopped
	quietSince time.Duration      // as of then
	stragglers []schedule.Message // that came after that
	remaining  []schedule.Message // that it says it still holds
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
	s.gauges.phaseIndex = index
	if s.gauges.census != nil {
		s.gauges.census.Grew = true
	}
	if index == len(s.plan.Phases) {
		return
	}
	s.wanted = s.plan.Phases[index].Settings.Subscribers[s.declared.Index].Members
	for _, st := range s.seats {
		st.member.EnterPhase(index)
		st.touch()
	}
	phase, settle := &s.plan.Phases[index], s.plan.Scenario.SLO.Settle
	if phase.Role == scenario.Controlled && settle != nil && *settle < phase.Duration {
		s.line.Set(&s.history.settle, phase.Start+*settle)
	}
}

func (s *Subscription) closeWindow(w schedule.Window) {
	g, length := s.gauges, w.End-w.Start
	s.ledger.Pass(w.End)
	s.measureLevels(w.End)
	s.ledger.Staleness(w.End, g.staleness)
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
	measured := g.work.Close(control.Window{
		Length: length, AgeP99: ages.P99(), Queue: int(g.queue.Value()), Offered: g.window.arrived,
		Busy: time.Duration(min(busy, math.MaxInt64/2)), Workers: s.seats[0].member.Workers() * max(1, s.wanted),
	}, ages.Len(), func() time.Duration { return s.ledger.OldestAge(w.End) })
	p50, p99, oldest := measured.AgeP99, measured.AgeP99, measured.AgeP99
	if ages.Len() > 0 {
		p99, oldest = ages.P99(), ages.Max()
		p50 = min(ages.Percentile(50), p99)
	}
	sample := report.Sample{
		Arrived: g.window.arrived, ArrivalRate: float64(g.window.arrived) / length.Seconds(),
		Completed: g.window.completed, CompletionRate: float64(g.window.completed) / length.Seconds(),
		Deliveries: g.window.deliveries, QueueMax: g.window.queueMax, Lag: g.worstLag(),
		Queue: g.queue.Value(), MailboxBytes: s.mailboxBytes(), Busy: busyMillis(busy),
		AgeP50: report.ToMillis(p50), AgeP99: report.ToMillis(p99), AgeMax: report.ToMillis(oldest),
		Staleness: report.ToMillis(g.window.staleness), Mode: s.mode.current(),
	}
	if s.declared.Role == scenario.Slow && w.Phase < len(s.plan.Phases) && s.plan.Phases[w.Phase].Role == scenario.Recovery {
		sample.Overdue = s.ledger.HeldSince(w.End - s.plan.SLOs[s.declared.Index].Recovery.AgeP99)
	}
	if s.mode.controller != nil {
		s.mode.controller.Observe(measured)
	}
	s.cfg.Observer.WindowClosed(s.declared.Name, w, sample)
	s.watchForFallingBehind(w.End, sample)
	s.history.samples = append(s.history.samples, sample)
	ages.Reset()
	g.window = windowGauges{ageEnd: *ages, queueMax: g.queue.Value()}
}

func (s *Subscription) watchForFallingBehind(at time.Duration, sample report.Sample) {
	h, before := &s.history, int64(0)
	if len(h.samples) > 0 {
		before = h.samples[len(h.samples)-1].Queue
	}
	// At a rendezvous the excess never arrives: it stays in the bus.
	slipping := sample.Queue > before && (sample.Arrived > sample.Completed || s.backlogIsOutside())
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
	g.phase.standstill, s.history.standstill = s.history.standstill, 0
	s.summarise(&g.phase, at-start, into)
	if s.group != nil {
		s.closeMembers(at, &into.stats)
	}
	if g.settled.on {
		into.stats.Settled = &report.Settled{
			AgeEnd: g.settled.ageEnd.Dist(), QueueMax: g.settled.queueMax, StalenessMax: report.ToMillis(g.settled.staleness),
		}
		g.settled.ageEnd.Reset()
		g.settled = settledGauges{ageEnd: g.settled.ageEnd}
	}
	g.phase.moveTo(&g.total)
	s.ledger.Audit(at, s.holdings)
	for _, st := range s.seats {
		st.member.CheckStore()
		st.touch()
	}
}

func (s *Subscription) summarise(measured *span, length time.Duration, into *summary) {
	measured.summarise(length, into)
	into.stats.InFlight, into.stats.QueueEnd, into.stats.MailboxBytes = s.ledger.Held(), s.gauges.queue.Value(), s.mailboxBytes()
}

func (s *Subscription) mailboxBytes() (bytes int64) {
	for m := range s.Members {
		bytes += m.Bytes()
	}
	return bytes
}
