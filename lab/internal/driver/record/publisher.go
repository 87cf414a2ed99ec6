package record

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/subscription"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Publisher counts what was published, apart from any subscriber's ledger, and
// measures how late.
type Publisher struct {
	plan      *schedule.Plan
	phase     int
	phases    []output
	published uint32
	refusals  []ledger.Refusal

	lag, own, totalLag, totalOwn meter.Times

	// free is when a publisher that was never late by its own fault would be ready
	// for the next event. Lag beyond that is the lab's, and up to it the bus's.
	free time.Duration
}

// output is what one phase published.
type output struct {
	classes, tenants []int64
	blocked          time.Duration
	refused          int64
	lag, own         report.Dist
}

func newOutput(plan *schedule.Plan) output {
	return output{classes: make([]int64, len(plan.Classes)), tenants: make([]int64, max(1, len(plan.Scenario.Tenants)))}
}

// NewPublisher returns the meters of a plan's publisher.
func NewPublisher(plan *schedule.Plan) *Publisher {
	times := func() meter.Times { return meter.NewTimes(plan.Deadline, meter.Fine) }
	p := &Publisher{plan: plan, lag: times(), own: times(), totalLag: times(), totalOwn: times()}
	for range plan.Phases {
		p.phases = append(p.phases, newOutput(plan))
	}
	return p
}

// Published records the next event, and when the call that published it began and returned.
func (p *Publisher) Published(m schedule.Message, began, returned time.Duration) {
	for m.Due >= p.plan.Phases[p.phase].End {
		p.closePhase()
		p.phase++
	}
	phase := &p.phases[p.phase]
	phase.classes[m.Class]++
	phase.tenants[m.Tenant]++
	phase.blocked += returned - began
	p.published++

	ready := max(m.Due, p.free)
	p.free = ready + returned - began
	p.lag.Record(returned - m.Due)
	p.own.Record(began - ready)
}

// Refused records that the bus returned an error for the last event.
func (p *Publisher) Refused(err error) {
	p.phases[p.phase].refused++
	id, cause := uint64(p.published), ledger.Cause("Publish failed: "+err.Error())
	if last := len(p.refusals) - 1; last >= 0 && p.refusals[last].Last+1 == id && p.refusals[last].Cause == cause {
		p.refusals[last].Last = id
		return
	}
	p.refusals = append(p.refusals, ledger.Refusal{Range: report.Range{First: id, Last: id}, Cause: cause})
}

// Count returns how many events have been published.
func (p *Publisher) Count() uint32 { return p.published }

// Closing returns what subscriptions need to close their books.
func (p *Publisher) Closing(at time.Duration) subscription.Closing {
	return subscription.Closing{At: at, Published: p.published, Refusals: p.refusals}
}

func (p *Publisher) closePhase() {
	p.phases[p.phase].lag, p.phases[p.phase].own = p.lag.Dist(), p.own.Dist()
	p.lag.MoveTo(&p.totalLag)
	p.own.MoveTo(&p.totalOwn)
}

// total closes the meters.
func (p *Publisher) total() output {
	p.closePhase()
	total := newOutput(p.plan)
	total.lag, total.own = p.totalLag.Dist(), p.totalOwn.Dist()
	for _, phase := range p.phases {
		total.blocked += phase.blocked
		total.refused += phase.refused
		for i, n := range phase.classes {
			total.classes[i] += n
		}
		for i, n := range phase.tenants {
			total.tenants[i] += n
		}
	}
	return total
}
