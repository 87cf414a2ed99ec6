package books

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Closing is what the books must know of the whole run to close.
type Closing struct {
	At      time.Duration
	Expired bool // the drain ran out
	ledger.Publication
}

// Result is all that one subscriber adds to a report. It is plain data, so that it
// can come from another process. What was published is for the publisher to add.
type Result struct {
	Phases      []report.Stats // one for each phase of the plan
	Total       report.Stats
	Lateness    []report.Dist // the lab's own, in each phase and then the whole run
	Samples     []report.Sample
	Accounts    []report.Account
	Losses      []report.Loss
	Violations  []report.Violation
	Repeats     []report.Violation
	Owed        []ledger.Owed // by phase; nil if it is what was published
	Declaration report.Declaration
	Transitions []report.Transition
	Alerts      []report.Alert
	Scalings    []report.Scaling
	Incidents   []report.Incident
}

// Close gives every published event an outcome. The run has stopped, and the windows before its last are closed.
func (b *Books) Close(closing Closing, inventory Inventory) Result {
	c := closer{b, closing}
	c.closeLastWindow(inventory)
	total, inFlight := newSummary(b.plan), b.ledger.Held()
	declaration := c.closeLedger(inventory)
	b.summarise(&b.gauges.total, closing.At, inventory, &total)
	total.stats.InFlight, total.stats.MostDelivered, total.stats.FirstPoison = inFlight, b.ledger.MostDelivered(), uint64(b.firstPoison)
	if total.stats.Waits = b.waits.Total(); b.shared {
		b.Members.total(&total.stats)
		total.stats.Partitions = b.partitions.total
	}

	h := &b.history
	result := Result{
		Declaration: declaration, Owed: b.ledger.Owed(),
		Samples: h.samples, Accounts: b.accounts,
		Transitions: h.transitions, Alerts: h.alerts, Scalings: h.scalings, Incidents: b.Incidents.list,
	}
	losses, violations := b.ledger.Evidence()
	result.Losses = losses
	// An ack deadline asks for repeats, unless the author has also written that there are to be none.
	once := cmp.Or(b.declared.Guarantee.Delivery, b.plan.Scenario.Guarantee.Delivery) == scenario.ExactlyOnce
	for _, v := range violations {
		asked := v.Breach == overran && !once
		if v.Breach == overran {
			v.Breach = report.RepeatedEffect
		}
		if asked || v.Breach == report.RepeatedEffect && b.plan.Scenario.AllowsRepeats(*b.declared, v.Class) {
			result.Repeats = append(result.Repeats, v)
		} else {
			result.Violations = append(result.Violations, v)
		}
	}
	for i := range b.plan.Phases {
		result.Phases = append(result.Phases, h.phases[i].named(b.plan, b.ledger.Counts.Of(i), b.ledger.Counts.Fates(i)))
		result.Lateness = append(result.Lateness, h.phases[i].lateness)
	}
	result.Lateness = append(result.Lateness, total.lateness)
	tallies := b.ledger.Counts.Total()
	result.Total = total.named(b.plan, tallies, nil)
	b.gauges.addWorstSpans(b.plan, closing.At, &result)
	for i, tally := range tallies.Classes {
		account := &result.Accounts[i]
		account.Subscriber, account.Class = b.declared.Name, b.plan.Classes[i].Name
		account.Outcomes, account.Asked, account.Duplicates = tally.Outcomes(), tally.Asked(), tally.Duplicates()
	}
	return result
}

// named joins a span's measurements to its outcomes.
func (measured summary) named(plan *schedule.Plan, tallies ledger.Tallies, fates []ledger.Fate) report.Stats {
	// It is called for the classes and then the tenants, which is the order of the fates.
	with := func(part report.Part, tally ledger.Tally) report.Part {
		part.Outcomes, part.Asked, part.Duplicates = tally.Outcomes(), tally.Asked(), tally.Duplicates()
		if len(fates) > 0 {
			part.Fate, fates = &report.Fate{Outcomes: fates[0].Outcomes(), Asked: fates[0].Asked(), AgeMax: report.ToMillis(fates[0].AgeMax)}, fates[1:]
		}
		return part
	}
	stats, all := measured.stats, ledger.Tally{}
	stats.Classes = make(map[string]report.Part, len(tallies.Classes))
	for i, tally := range tallies.Classes {
		stats.Classes[plan.Classes[i].Name] = with(measured.classes[i], tally)
		all.Add(tally)
	}
	for i, tally := range tallies.Tenants {
		if stats.Tenants == nil {
			stats.Tenants = map[string]report.Part{}
		}
		stats.Tenants[plan.Scenario.Tenants[i].Name] = with(measured.tenants[i], tally)
	}
	stats.Outcomes, stats.Duplicates = all.Outcomes(), all.Duplicates()
	return stats
}

// As returns the result of a copy that fared just the same.
func (r Result) As(name string) Result {
	clone := func(stats report.Stats) report.Stats {
		stats.Classes, stats.Tenants = maps.Clone(stats.Classes), maps.Clone(stats.Tenants)
		return stats
	}
	r.Total, r.Phases, r.Declaration.Subscriber = clone(r.Total), slices.Clone(r.Phases), name
	for i, stats := range r.Phases {
		r.Phases[i] = clone(stats)
	}
	r.Accounts = renamed(r.Accounts, func(a *report.Account) { a.Subscriber = name })
	r.Losses = renamed(r.Losses, func(l *report.Loss) { l.Subscriber = name })
	r.Violations = renamed(r.Violations, func(v *report.Violation) { v.Subscriber = name })
	r.Repeats = renamed(r.Repeats, func(v *report.Violation) { v.Subscriber = name })
	r.Transitions = renamed(r.Transitions, func(t *report.Transition) { t.Subscriber = name })
	r.Alerts = renamed(r.Alerts, func(a *report.Alert) { a.Subscriber = name })
	r.Incidents = renamed(r.Incidents, func(i *report.Incident) { i.Subscriber = name })
	return r
}

func renamed[T any](items []T, rename func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		rename(&items[i])
	}
	return items
}
