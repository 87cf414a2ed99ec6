package subscription

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/ledger"
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

const inTheBus = "in the bus"

// Closing is what a subscription must know of the whole run to close its books.
type Closing struct {
	At        time.Duration
	Published uint32 // the IDs from 1 to this
	Refusals  []ledger.Refusal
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
	s.summarise(&s.gauges.total, closing.At, &total)
	total.stats.InFlight = inFlight

	h := &s.history
	result := Result{
		Declaration: s.ledger.Close(closing.Published, closing.Refusals),
		Samples:     h.samples, Accounts: h.accounts,
		Transitions: h.transitions, Alerts: h.alerts, Incidents: h.incidents,
	}
	result.Losses, result.Violations = s.ledger.Evidence()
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
		account.Outcomes, account.Duplicates = tally.Outcomes(), tally.Duplicates()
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
	}
	s.closePhase(h.window.Phase, max(end, h.window.Start))
}

var placeNames = [...]string{member.InMailbox: "in the mailbox", member.InHandler: "in a handler", member.InStore: "in the store"}

func (s *Subscription) leaveHoldings(end time.Duration) {
	places := map[uint32]member.Place{}
	s.member.Each(func(m schedule.Message, place member.Place) {
		if place > places[m.ID] {
			places[m.ID] = place
		}
	})
	for m := range s.ledger.Found(s.heldByMember) {
		if places[m.ID] == member.InStore {
			s.history.accounts[m.Class].PendingStored++
		}
		if s.member.InMemoryOnly(m) {
			s.history.accounts[m.Class].MemoryOnly++
		}
		s.leave(end, m, placeNames[places[m.ID]])
	}
	for send := range s.admission.blocked.Iter() {
		s.leave(end, send.message, inTheBus)
	}
}

// leave ends an event as pending. The age that it has reached counts for the whole
// run, or a class that is starved to the end would have the best figures of all.
func (s *Subscription) leave(now time.Duration, m schedule.Message, place string) {
	s.ledger.Leave(now, m, place)
	s.gauges.total.recordAge(m, now-m.Due)
}

// named joins a span's measurements to its outcomes.
func (s *Subscription) named(measured summary, tallies ledger.Tallies, fates []ledger.Fate) report.Stats {
	// It is called for the classes and then the tenants, which is the order of the fates.
	with := func(part report.Part, tally ledger.Tally) report.Part {
		part.Outcomes, part.Duplicates = tally.Outcomes(), tally.Duplicates()
		if len(fates) > 0 {
			part.Fate, fates = &report.Fate{Outcomes: fates[0].Outcomes(), AgeMax: report.ToMillis(fates[0].AgeMax)}, fates[1:]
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
