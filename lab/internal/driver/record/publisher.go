package record

import (
	"cmp"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/books"
	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/meter"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Publisher counts what was published, apart from any subscriber's ledger, and
// measures how late.
type Publisher struct {
	plan      *schedule.Plan
	phases    []output
	senders   []sender // by publisher
	published uint32
	refusals  []ledger.Refusal
	sendings  []sending // by phase

	totals *lags
	spare  *lags // those of a phase that is over
}

type sender struct {
	phase  int // in which its last event was due
	sentIn int // and in which it was sent
	last   uint32

	// free is when a publisher that was never late by its own fault would be ready
	// for the next event. Lag beyond that is the lab's, and up to it the bus's.
	free time.Duration
}

type lags struct{ lag, own meter.Times }

// output is what one phase published.
type output struct {
	ledger.Owed
	count    uint32
	blocked  time.Duration
	refused  int64
	lag, own report.Dist
	open     *lags // until it has published all
}

// NewPublisher returns the meters of a plan's publishers.
func NewPublisher(plan *schedule.Plan) *Publisher {
	p := &Publisher{plan: plan, senders: make([]sender, plan.Publishers())}
	p.totals, p.spare = p.newLags(), p.newLags()
	for range plan.Phases {
		p.phases = append(p.phases, output{Owed: ledger.NewOwed(plan)})
		p.sendings = append(p.sendings, sending{classes: make([]int64, len(plan.Classes))})
	}
	return p
}

func (p *Publisher) newLags() *lags {
	l := &lags{meter.NewTimes(p.plan.Deadline, meter.Fine, report.MaxPublisherLag), meter.NewTimes(p.plan.Deadline, meter.Fine)}
	if p.plan.JudgesMemory() {
		l.lag.Reserve()
		l.own.Reserve()
	}
	return l
}

// Published records a publisher's next event, and when the call that published it began and returned.
func (p *Publisher) Published(m schedule.Message, began, returned time.Duration) {
	s := &p.senders[p.plan.PublisherOf(m)]
	for m.Due >= p.plan.Phases[s.phase].End {
		s.phase++
	}
	phase := &p.phases[s.phase]
	if phase.open == nil {
		if phase.open, p.spare = p.spare, nil; phase.open == nil {
			phase.open = p.newLags()
		}
	}
	phase.Count(m)
	phase.blocked += returned - began
	p.published++
	p.send(s, m, began, returned)

	ready := max(m.Due, s.free)
	s.last, s.free = m.ID, ready+returned-began
	phase.open.lag.Record(returned - m.Due)
	phase.open.own.Record(began - ready)
	if phase.count++; phase.count == p.plan.Phases[s.phase].Events {
		p.closePhase(phase)
	}
}

// Refused records that the bus returned an error for an event that was just Published.
func (p *Publisher) Refused(m schedule.Message, err error) {
	p.phases[p.plan.PhaseOf(m.ID)].refused++
	id, cause := uint64(m.ID), ledger.Cause("Publish failed: "+err.Error())
	if last := len(p.refusals) - 1; last >= 0 && p.refusals[last].Last+1 == id && p.refusals[last].Cause == cause {
		p.refusals[last].Last = id
		return
	}
	p.refusals = append(p.refusals, ledger.Refusal{Range: report.Range{First: id, Last: id}, Cause: cause})
}

// Count returns how many events have been published.
func (p *Publisher) Count() uint32 { return p.published }

// Closing returns what subscriptions need to close their books.
func (p *Publisher) Closing(at time.Duration, reason report.Reason) books.Closing {
	slices.SortFunc(p.refusals, func(a, b ledger.Refusal) int { return cmp.Compare(a.First, b.First) })
	closing := books.Closing{At: at, Expired: reason == report.DrainExpired, Publication: ledger.Publication{Refusals: p.refusals}}
	for _, s := range p.senders {
		closing.Published, closing.Last = max(closing.Published, s.last), append(closing.Last, s.last)
	}
	return closing
}

func (p *Publisher) closePhase(phase *output) {
	phase.lag, phase.own = phase.open.lag.Dist(), phase.open.own.Dist()
	phase.open.lag.MoveTo(&p.totals.lag)
	phase.open.own.MoveTo(&p.totals.own)
	p.spare, phase.open = phase.open, nil
}

// total closes the meters.
func (p *Publisher) total() output {
	total := output{Owed: ledger.NewOwed(p.plan)}
	for i := range p.phases {
		phase := &p.phases[i]
		if phase.open != nil {
			p.closePhase(phase)
		}
		total.Add(phase.Owed)
		total.count, total.blocked, total.refused = total.count+phase.count, total.blocked+phase.blocked, total.refused+phase.refused
	}
	total.lag, total.own = p.totals.lag.Dist(), p.totals.own.Dist()
	return total
}
