package books

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/cacheline"
	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// fineSubscribers is the most subscribers that get three digits in their percentiles.
// Beyond it they get two, which takes a seventh of the memory.
const fineSubscribers = 16

// gauges are a subscriber's meters.
type gauges struct {
	window       windowGauges
	phase, total span
	settled      settledGauges
	excuses      excuses
	phaseIndex   int

	last             Levels
	queue, busy      meter.Level
	publishing       int64 // workers
	spans            []spanLimit
	limitsHeldBytes  bool
	holding, blocked meter.Level   // each 1 while it is so
	census           *meter.Census // nil unless a class or a tenant is measured apart
	work             control.Tally
	room             int             // in a batch
	staleness        []time.Duration // scratch, by class
}

type windowGauges struct {
	ageEnd                                  meter.Times
	arrived, started, completed, deliveries int64
	queueMax                                int64
	staleness                               time.Duration
}

type settledGauges struct {
	on        bool
	ageEnd    meter.Times
	queueMax  int64
	staleness time.Duration
}

// span is what is measured over a phase, and over the whole run.
type span struct {
	ageStart, ageEnd, handler    meter.Times
	ageExcused                   *meter.Times // kept out of ageEnd; nil if no event has an excuse
	queueFound                   meter.Counts
	arrived, started, deliveries int64
	arrivedAgain                 int64
	admitted, foreign            int64
	storeErrors, callsRefused    int64
	heldBytes                    int64
	lateness                     meter.Times
	queueMax, senders, full      int64
	queueArea, busyArea          float64
	holdingArea, blockedArea     float64
	slotsHeld, slotsWaited       float64
	standstill                   time.Duration
	classes, tenants             []part
}

type part struct {
	ageEnd    *meter.Times // nil if nobody asked
	buffered  int64        // summed over the times that the buffer was full
	queueMax  int64
	staleness time.Duration
}

func newGauges(plan *schedule.Plan, subscriber int) *gauges {
	declared, digits := plan.Subscribers[subscriber], meter.Fine
	if len(plan.Subscribers) > fineSubscribers {
		digits = meter.Coarse
	}
	limits := limitsOf(plan, declared)
	g := &gauges{
		phase: newSpan(plan, limits, digits), total: newSpan(plan, limits, digits),
		staleness: make([]time.Duration, len(plan.Classes)),
	}
	if g.excuses = newExcuses(plan, declared); g.excuses.lastID > 0 {
		for _, s := range []*span{&g.phase, &g.total} {
			s.ageExcused = new(meter.NewTimes(plan.Deadline, digits, limits[""]...))
		}
	}
	if g.room = 1; declared.Batch != nil {
		g.room = declared.Batch.Size
	}
	apart := len(g.phase.tenants) > 0 || slices.ContainsFunc(g.phase.classes, func(p part) bool { return p.ageEnd != nil })
	if apart || declared.Buffer != nil && len(plan.Classes) > 1 {
		g.census = meter.NewCensus(plan)
	}
	slo := plan.SLOs[declared.Index]
	judgedAt := []time.Duration{slo.Recovery.AgeP99}
	if c := declared.Controller; c != nil { // it enters over one age, and leaves under the other
		judgedAt = append(judgedAt, c.Enter.AgeP99, c.Leave.AgeP99-1)
	}
	g.window.ageEnd = meter.NewTimes(plan.Deadline, meter.Coarse, judgedAt...)
	if slo.Settle != nil {
		if g.settled.ageEnd = meter.NewTimes(plan.Deadline, digits, slo.ControlledAgeP99); plan.JudgesMemory() {
			g.settled.ageEnd.Reserve()
		}
	}
	if plan.JudgesMemory() {
		g.reserve()
	}
	g.spans, g.limitsHeldBytes = spanLimitsOf(plan, declared), limitsHeldBytes(plan, declared)
	return g
}

func limitsHeldBytes(plan *schedule.Plan, declared scenario.Copy) bool {
	limits := func(expect scenario.Expect) bool { return expect.For(declared)[""].HeldBytes != nil }
	return limits(plan.Scenario.Expect) || slices.ContainsFunc(plan.Phases, func(p schedule.Phase) bool { return limits(p.Expect) })
}

// reserve takes now the memory that the meters would take as they are used.
func (g *gauges) reserve() {
	g.window.ageEnd.Reserve()
	for _, s := range []*span{&g.phase, &g.total} {
		s.queueFound.Reserve()
		for _, times := range []*meter.Times{&s.ageStart, &s.ageEnd, s.ageExcused, &s.handler, &s.lateness} {
			if times != nil {
				times.Reserve()
			}
		}
		for _, p := range slices.Concat(s.classes, s.tenants) {
			if p.ageEnd != nil {
				p.ageEnd.Reserve()
			}
		}
	}
}

// limitsOf lists the limits on age p99: the subscriber's under "", and those of each class
// or tenant that an expectation names.
func limitsOf(plan *schedule.Plan, declared scenario.Copy) map[string][]time.Duration {
	limits := map[string][]time.Duration{}
	if limit := plan.SLOs[declared.Index].HealthyAgeP99; limit > 0 && declared.Role != scenario.Slow {
		limits[""] = []time.Duration{limit}
	}
	add := func(expect scenario.Expect) {
		for name, expected := range expect.For(declared) {
			if limits[name] = slices.Grow(limits[name], 1); expected.AgeP99 != nil {
				limits[name] = append(limits[name], *expected.AgeP99)
			}
		}
	}
	add(plan.Scenario.Expect)
	for _, phase := range plan.Phases {
		add(phase.Expect)
	}
	return limits
}

func newSpan(plan *schedule.Plan, limits map[string][]time.Duration, digits meter.Precision) span {
	s := span{
		ageStart: meter.NewTimes(plan.Deadline, digits), ageEnd: meter.NewTimes(plan.Deadline, digits, limits[""]...), handler: meter.NewTimes(plan.Deadline, digits),
		queueFound: meter.NewCounts(int64(plan.Events), digits), lateness: meter.NewTimes(plan.Deadline, meter.Rough),
		classes: cacheline.Make[part](len(plan.Classes)), tenants: make([]part, len(plan.Scenario.Tenants)),
	}
	for i, tenant := range plan.Scenario.Tenants {
		s.tenants[i].ageEnd = new(meter.NewTimes(plan.Deadline, digits, limits[tenant.Name]...))
	}
	for i, class := range plan.Classes {
		if own, named := limits[class.Name]; named {
			s.classes[i].ageEnd = new(meter.NewTimes(plan.Deadline, digits, own...))
		}
	}
	return s
}

// foldWindow adds a window's counts to its phase.
func (g *gauges) foldWindow() {
	g.phase.arrived += g.window.arrived
	g.phase.started += g.window.started
	g.phase.deliveries += g.window.deliveries
	g.phase.queueMax = max(g.phase.queueMax, g.window.queueMax)
}

func (g *gauges) ended(m *schedule.Message, age time.Duration) {
	g.window.ageEnd.Record(age)
	if g.settled.on {
		g.settled.ageEnd.Record(age)
	}
	if g.recordAge(&g.phase, m, age); g.spans != nil {
		g.recordInSpans(g.phaseIndex, *m, age)
	}
}

func (g *gauges) recordAge(s *span, m *schedule.Message, age time.Duration) {
	if m.ID <= g.excuses.lastID && g.excuses.cover(*m, g.phaseIndex, age) {
		s.ageExcused.Record(age)
	} else {
		s.ageEnd.Record(age)
	}
	if ages := s.classes[m.Class].ageEnd; ages != nil {
		ages.Record(age)
	}
	if len(s.tenants) > 0 {
		s.tenants[m.Tenant].ageEnd.Record(age)
	}
}

func (g *gauges) stale(class uint8, staleness time.Duration) {
	g.window.staleness = max(g.window.staleness, staleness)
	g.phase.classes[class].staleness = max(g.phase.classes[class].staleness, staleness)
	if g.settled.on {
		g.settled.staleness = max(g.settled.staleness, staleness)
	}
}

func (g *gauges) followCensus() {
	g.census.Grew = false
	for i := range g.phase.classes {
		if p := &g.phase.classes[i]; p.ageEnd != nil {
			p.queueMax = max(p.queueMax, g.census.Classes[i])
		}
	}
	for i := range g.phase.tenants {
		g.phase.tenants[i].queueMax = max(g.phase.tenants[i].queueMax, g.census.Tenants[i])
	}
}
