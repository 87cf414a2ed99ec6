package subscription

import (
	"maps"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// Closing is what a subscription must know of the whole run to close its books.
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
	Incidents   []report.Incident
}

// Close gives every published event of a stopped subscription an outcome.
func (s *Subscription) Close(closing Closing) Result {
	s.closeLastWindows(closing.At)
	total, inFlight := newSummary(s.plan), s.ledger.Held()
	s.leaveHoldings(closing.At)
	declaration := s.ledger.Close(closing.Publication, s.late(closing))
	s.listGaps()
	s.summarise(&s.gauges.total, closing.At, &total)
	total.stats.InFlight, total.stats.MostDelivered = inFlight, s.ledger.MostDelivered()
	if s.group != nil {
		s.totalMembers(&total.stats)
	}

	h := &s.history
	result := Result{
		Declaration: declaration, Owed: s.ledger.Owed(),
		Samples: h.samples, Accounts: h.accounts,
		Transitions: h.transitions, Alerts: h.alerts, Incidents: h.incidents.list,
	}
	losses, violations := s.ledger.Evidence()
	result.Losses = losses
	for _, v := range violations {
		if v.Breach == report.RepeatedEffect && s.plan.Scenario.AllowsRepeats(*s.declared, v.Class) {
			result.Repeats = append(result.Repeats, v)
		} else {
			result.Violations = append(result.Violations, v)
		}
	}
	for i := range s.plan.Phases {
		result.Phases = append(result.Phases, s.named(h.phases[i], s.ledger.Tallies(i), s.ledger.Fates(i)))
		result.Lateness = append(result.Lateness, h.phases[i].lateness)
	}
	result.Lateness = append(result.Lateness, total.lateness)
	tallies := s.ledger.Total()
	result.Total = s.named(total, tallies, nil)
	for i, tally := range tallies.Classes {
		account := &result.Accounts[i]
		account.Subscriber, account.Class = s.declared.Name, s.plan.Classes[i].Name
		account.Outcomes, account.Asked, account.Duplicates = tally.Outcomes(), tally.Asked(), tally.Duplicates()
	}
	return result
}

func (s *Subscription) closeLastWindows(end time.Duration) {
	h := &s.history
	for s.line.Now = end; h.window.End < end; {
		s.line.At = h.window.End
		s.crossBoundary()
	}
	if s.line.At = end; h.window.Start < end {
		s.closeWindow(schedule.Window{Start: h.window.Start, End: end, Phase: h.window.Phase})
	} else {
		s.closeOvertime(end)
	}
	s.closePhase(h.window.Phase, max(end, h.window.Start))
}

// closeOvertime counts in the run's last window what happened once that had ended: at the
// very instant of the end, or before word of the end came from another goroutine or process.
func (s *Subscription) closeOvertime(end time.Duration) {
	h, w, windows := &s.history, &s.gauges.window, s.plan.Windows(end)
	if s.gauges.foldWindow(); len(windows) == 0 {
		return
	}
	overtime := append(h.samples[len(windows):], report.Sample{Arrived: w.arrived, Completed: w.completed, Deliveries: w.deliveries})
	h.samples = h.samples[:len(windows)]
	last := &h.samples[len(windows)-1]
	for _, more := range overtime {
		last.Arrived, last.Completed, last.Deliveries = last.Arrived+more.Arrived, last.Completed+more.Completed, last.Deliveries+more.Deliveries
	}
	s.ledger.MergeInto(windows[len(windows)-1].Phase)
}

// place is where an event was found at the end. Of two places, the later is the one to report.
type place uint8

const (
	onItsWay place = iota
	inMailbox
	inHandler
	inQueue
	inStore
)

var (
	placeNames = [...]string{onItsWay: "in the bus", inMailbox: "in the mailbox", inHandler: "in a handler", inQueue: "in the queue", inStore: "in the store"}
	placeOf    = [...]place{member.InMailbox: inMailbox, member.InHandler: inHandler, member.InStore: inStore}
)

func (s *Subscription) leaveHoldings(end time.Duration) {
	type finding struct {
		place        place
		inMemoryOnly bool
	}
	found := map[schedule.Ref]finding{}
	for m := range s.Members {
		m.Each(func(l member.Lease, where member.Place) {
			if f := (finding{placeOf[where], s.group == nil && m.InMemoryOnly(&l)}); f.place > inMailbox && f.place > found[l.Ref()].place || f.inMemoryOnly && found[l.Ref()].place == 0 {
				found[l.Ref()] = f
			}
		})
	}
	leave := func(where place, holdings ledger.Holdings) {
		for m := range s.ledger.Found(holdings) {
			f, account := found[m.Ref()], &s.history.accounts[m.Class]
			switch f.place = max(f.place, where); {
			case f.place == inStore:
				account.PendingStored++
			case f.place == inQueue:
				account.PendingInQueue++
			case s.group != nil && s.ledger.GivenUp(m): // a dead letter, of which a member still has a copy
				s.ledger.Conclude(m)
				continue
			case f.inMemoryOnly:
				account.MemoryOnly++
			}
			s.leave(end, m, placeNames[f.place])
		}
	}
	if !s.Idle() {
		s.holdings(s.ledger.WouldRepeat)
	}
	leave(inQueue, s.heldByQueue)
	leave(inMailbox, s.heldByMembers)
	leave(onItsWay, s.heldBySenders)
}

// late says what to do with the events that a bus had yet to come to, or nil if it had
// finished or gone quiet. That it still had them is only an inference.
func (s *Subscription) late(closing Closing) func(schedule.Message) {
	quiet := max(time.Second, min(s.plan.Scenario.SLO.Progress, *s.plan.Scenario.Drain/2))
	if !s.cfg.OutsideBus || s.group != nil || !closing.Expired || !s.history.receiving && closing.At-s.history.quietSince > quiet {
		return nil
	}
	return func(m schedule.Message) {
		s.history.accounts[m.Class].PendingInferred++
		s.leave(closing.At, m, "behind the last that the bus delivered")
	}
}

// leave ends an event as pending. The age that it has reached counts for the whole
// run, or a class that is starved to the end would have the best figures of all.
func (s *Subscription) leave(now time.Duration, m schedule.Message, place string) {
	s.ledger.Leave(now, m, place)
	s.gauges.recordAge(&s.gauges.total, m, now-m.Due)
}

// named joins a span's measurements to its outcomes.
func (s *Subscription) named(measured summary, tallies ledger.Tallies, fates []ledger.Fate) report.Stats {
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
		stats.Classes[s.plan.Classes[i].Name] = with(measured.classes[i], tally)
		all.Add(tally)
	}
	for i, tally := range tallies.Tenants {
		if stats.Tenants == nil {
			stats.Tenants = map[string]report.Part{}
		}
		stats.Tenants[s.plan.Scenario.Tenants[i].Name] = with(measured.tenants[i], tally)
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
