package subscription

import (
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// fineSubscribers is the most subscribers that get three digits in their percentiles.
// Beyond it they get two, which takes a seventh of the memory.
const fineSubscribers = 16

// gauges are a subscription's meters. All are made before the run starts.
type gauges struct {
	window       windowGauges
	phase, total span
	settled      settledGauges

	queue, busy meter.Level
	census      *member.Census // nil unless a class or a tenant is measured apart
	work        control.Tally
	staleness   []time.Duration // scratch, by class
}

type windowGauges struct {
	ageEnd             meter.Times
	arrived, completed int64
	staleness          time.Duration
}

type settledGauges struct {
	on        bool
	ageEnd    meter.Times
	queueMax  int64
	staleness time.Duration
}

// span is what is measured over a phase, and over the whole run.
type span struct {
	ageStart, ageEnd, handler meter.Times
	queueFound                meter.Counts
	arrived, started          int64
	admitted, foreign         int64
	storeErrors               int64
	lateness                  meter.Times
	queueMax                  int64
	queueArea, busyArea       float64
	standstill                time.Duration
	classes, tenants          []part
}

type part struct {
	ageEnd    *meter.Times // nil if nobody asked
	queueMax  int64
	staleness time.Duration
}

func newGauges(plan *schedule.Plan, declared scenario.Member) *gauges {
	digits := meter.Fine
	if len(plan.Subscribers) > fineSubscribers {
		digits = meter.Coarse
	}
	g := &gauges{
		phase: newSpan(plan, declared, digits), total: newSpan(plan, declared, digits),
		staleness: make([]time.Duration, len(plan.Classes)),
	}
	if len(g.phase.tenants) > 0 || slices.ContainsFunc(g.phase.classes, func(p part) bool { return p.ageEnd != nil }) {
		g.census = member.NewCensus(plan)
	}
	g.window.ageEnd = meter.NewTimes(plan.Deadline, meter.Coarse)
	if plan.Scenario.SLO.Settle != nil {
		g.settled.ageEnd = meter.NewTimes(plan.Deadline, digits)
	}
	return g
}

func newSpan(plan *schedule.Plan, declared scenario.Member, digits meter.Precision) span {
	times := func() meter.Times { return meter.NewTimes(plan.Deadline, digits) }
	s := span{
		ageStart: times(), ageEnd: times(), handler: times(), queueFound: meter.NewCounts(int64(plan.Events), digits),
		lateness: meter.NewTimes(plan.Deadline, meter.Rough),
		classes:  make([]part, len(plan.Classes)), tenants: make([]part, len(plan.Scenario.Tenants)),
	}
	for i := range s.tenants {
		s.tenants[i].ageEnd = new(times())
	}
	expectations := []scenario.Expect{plan.Scenario.Expect}
	for _, phase := range plan.Phases {
		expectations = append(expectations, phase.Expect)
	}
	for _, expect := range expectations {
		for name := range expect.For(declared) {
			if i, ok := plan.ClassIndex(name); ok && s.classes[i].ageEnd == nil {
				s.classes[i].ageEnd = new(times())
			}
		}
	}
	return s
}

func (g *gauges) arrived() {
	g.window.arrived++
	g.phase.arrived++
	g.phase.queueFound.Record(g.queue.Value())
}

func (g *gauges) started(age time.Duration) {
	g.phase.started++
	g.phase.ageStart.Record(age)
}

func (g *gauges) handled(took time.Duration, events, room int) {
	g.work.Handled(events, room)
	g.phase.handler.Record(took)
}

func (g *gauges) ended(m schedule.Message, age time.Duration) {
	g.window.ageEnd.Record(age)
	if g.settled.on {
		g.settled.ageEnd.Record(age)
	}
	g.phase.recordAge(m, age)
}

func (s *span) recordAge(m schedule.Message, age time.Duration) {
	s.ageEnd.Record(age)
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

func (g *gauges) stoodStill(d time.Duration) { g.phase.standstill = max(g.phase.standstill, d) }

// levels is called when an instant's moves are over, so that an event which is
// served at once never counts as queued.
func (g *gauges) levels(at time.Duration, queue int64, busy int) {
	g.queue.Set(at, queue)
	g.busy.Set(at, int64(busy))
	g.phase.queueMax = max(g.phase.queueMax, queue)
	if g.settled.on {
		g.settled.queueMax = max(g.settled.queueMax, queue)
	}
	if g.census == nil || !g.census.Grew {
		return
	}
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

// moveTo adds a phase to the run's total, and starts afresh.
func (s *span) moveTo(total *span) {
	s.ageStart.MoveTo(&total.ageStart)
	s.ageEnd.MoveTo(&total.ageEnd)
	s.handler.MoveTo(&total.handler)
	s.lateness.MoveTo(&total.lateness)
	total.storeErrors, s.storeErrors = total.storeErrors+s.storeErrors, 0
	s.queueFound.MoveTo(&total.queueFound)
	total.arrived, s.arrived = total.arrived+s.arrived, 0
	total.started, s.started = total.started+s.started, 0
	total.admitted, s.admitted = total.admitted+s.admitted, 0
	total.foreign, s.foreign = total.foreign+s.foreign, 0
	total.queueArea, s.queueArea = total.queueArea+s.queueArea, 0
	total.busyArea, s.busyArea = total.busyArea+s.busyArea, 0
	total.queueMax, s.queueMax = max(total.queueMax, s.queueMax), 0
	total.standstill, s.standstill = max(total.standstill, s.standstill), 0
	for i := range s.classes {
		s.classes[i].moveTo(&total.classes[i])
	}
	for i := range s.tenants {
		s.tenants[i].moveTo(&total.tenants[i])
	}
}

func (p *part) moveTo(total *part) {
	if p.ageEnd != nil {
		p.ageEnd.MoveTo(total.ageEnd)
	}
	total.queueMax, p.queueMax = max(total.queueMax, p.queueMax), 0
	total.staleness, p.staleness = max(total.staleness, p.staleness), 0
}

// summarise writes all of a span's figures but the outcomes, which are the ledger's.
func (s *span) summarise(length time.Duration, into *summary) {
	into.stats = report.Stats{
		Arrived: s.arrived, Started: s.started, DurableAdmitted: s.admitted, Foreign: s.foreign, StoreErrors: s.storeErrors,
		QueueMax: s.queueMax, QueueP99: min(s.queueFound.Percentile(99), s.queueMax),
		Busy: busyMillis(s.busyArea), Standstill: report.ToMillis(s.standstill),
		AgeStart: s.ageStart.Dist(), AgeEnd: s.ageEnd.Dist(), Handler: s.handler.Dist(),
	}
	into.lateness = s.lateness.Dist()
	if length > 0 {
		into.stats.QueueMean = s.queueArea / float64(length)
	}
	for i, p := range s.classes {
		into.classes[i] = p.summary()
		into.stats.StalenessMax = max(into.stats.StalenessMax, into.classes[i].StalenessMax)
	}
	for i, p := range s.tenants {
		into.tenants[i] = p.summary()
	}
}

// busyMillis does without a Duration, which the time of many workers can overflow.
func busyMillis(nanoseconds float64) report.Millis {
	return report.Millis(nanoseconds / float64(time.Millisecond))
}

func (p part) summary() report.Part {
	summary := report.Part{QueueMax: p.queueMax, StalenessMax: report.ToMillis(p.staleness)}
	if p.ageEnd != nil {
		summary.AgeEnd = new(p.ageEnd.Dist())
	}
	return summary
}
