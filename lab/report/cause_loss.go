package report

// Lost and repeated events are explained by the ledger's record of when each came about.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// shortfall explains all that was not completed.
func (s suspect) shortfall() (causes []Cause) {
	for _, outcome := range []Outcome{Rejected, Dropped, Unaccounted, Failed} {
		if n := s.total.Of(outcome); n > 0 {
			causes = append(causes, weighted(s.losses(outcome), float64(n))...)
		}
	}
	if s.total.Pending > 0 || len(causes) == 0 {
		causes = append(causes, weighted(s.delays(), float64(max(1, s.total.Pending)))...)
	}
	if len(causes) == 0 && goesAway(s.Copy) {
		return []Cause{s.fault(CauseAway)}
	}
	return causes
}

// losses explains the events that ended in one way.
func (s suspect) losses(outcome Outcome) (causes []Cause) {
	losses := list.Filter(s.view.Losses, func(l Loss) bool { return l.Subscriber == s.Name && l.Outcome == outcome })
	if len(losses) == 0 {
		return s.outage()
	}
	for _, l := range losses {
		var found []Cause
		switch outcome {
		case Rejected:
			found = firstOf(s.view.refusals(), s.store(), s.buffer())
		case Dropped, Unaccounted:
			found = firstOf(s.crash(l), s.grace(l.From, l.From, "what they held was lost"), s.store(), s.buffer(), s.outage())
		case Failed:
			found = s.failed(l)
		}
		causes = append(causes, weighted(found, float64(l.Count))...)
	}
	return causes
}

// failed divides the events of a loss between poison, those that shared a batch with it, and the rest.
func (s suspect) failed(l Loss) (causes []Cause) {
	poisoned := min(l.Count, s.total.Classes[l.Class].Poisoned)
	add := func(c Cause, events int64) {
		if c.Share = float64(events); events > 0 {
			causes = append(causes, c.during(l.From, l.Until))
		}
	}
	rest, poison := l.Count-poisoned, s.poison()
	if s.Batch != nil && !s.Batch.Partial && poison.Subject != "" {
		var spoilt int64
		if !s.fails() {
			spoilt = rest
		}
		add(s.blame(CauseBatch, fmt.Sprintf("a batch of %s fails together, so %s failed with the poison of ID %s", s.name(), counted(spoilt, "sound events"), poison.Subject),
			"Let one event's failure spare the rest of its batch, with batch.partial: true.").about(poison.Subject), spoilt)
		rest -= spoilt
	}
	add(poison, poisoned)
	add(s.failures(l), rest)
	return causes
}

// fails reports whether the scenario has handlings fail, poison apart.
func (s suspect) fails() bool {
	return slices.ContainsFunc(s.view.phases, func(p span) bool { return s.during(p).Fail > 0 })
}

// during returns the subscriber's settings as a phase has them.
func (s suspect) during(phase span) scenario.Subscriber {
	return s.view.Scenario.During(phase.index).Subscribers[s.Index]
}

// failures tells an outage that outlasted the attempts from a handler that keeps failing.
func (s suspect) failures(l Loss) Cause {
	if c, ok := s.refused(l.Count); ok {
		return c
	}
	attempts, remedy := 1, "Try them again later, with retry.attempts and retry.backoff."
	if s.Retry != nil && s.Retry.Attempts > 1 {
		attempts, remedy = s.Retry.Attempts, "Raise retry.backoff, so that the attempts outlast it."
	}
	if c := s.Consume; c != nil && c.Attempts > 0 {
		if attempts *= c.Attempts; c.Kind != scenario.Log && c.Attempts > 1 {
			remedy = s.ofClient("Raise consume.nack_delay, so that the attempts outlast it.")
		}
		if left, ok := s.departure(l); ok && !s.fails() {
			return left
		}
		if !s.fails() && c.AckWait > 0 && s.total.AgeEnd.Max > ToMillis(c.AckWait) && s.view.Clock == Sim {
			return s.blame(CauseRepeats, fmt.Sprintf("%s held %s past its ack wait, until their attempts were used up", s.name(), counted(l.Count, "events")), s.ackWaitRemedy())
		}
	}
	for _, p := range s.view.phases {
		within := l.From >= p.Start && l.Until <= p.End+s.stats.Handler.Max
		if attempts > 1 && within && s.during(p).Fail > max(s.Fail, 0.5) {
			return s.blame(CauseFailures, fmt.Sprintf("all %d attempts at %s of %s fell inside %s, %s, when %.0f%% of its handlings failed",
				attempts, counted(l.Count, "events"), s.name(), p.label(), period(p.Start, p.End), 100*s.during(p).Fail), remedy)
		}
	}
	return s.blame(CauseFailures, fmt.Sprintf("the handler of %s failed for %s: %s", s.name(), counted(l.Count, "events"), layout.Text(l.Cause)),
		"Put right what makes it fail. More attempts help only if that passes.")
}

// poison has as its subject the ID of the first event that a fault picked.
func (s suspect) poison() Cause {
	c := s.blame(CausePoison, s.name()+" had a poison event", "Put right what makes that event fail.")
	if s.total.FirstPoison > 0 {
		c.Subject = fmt.Sprint(s.total.FirstPoison)
		c.Detail = fmt.Sprintf("ID %s is poison to %s", c.Subject, s.name())
	}
	if most := s.total.MostDelivered; most != nil && most.Deliveries > 1 && most.ID == s.total.FirstPoison {
		c.Detail = fmt.Sprintf("the poison of ID %d was delivered to %s %s", most.ID, s.name(), counted(most.Deliveries, "times"))
	}
	if s.Consume != nil && s.Consume.Attempts == 0 {
		c.Remedy = s.ofClient("Set consume.attempts, so that it is dead-lettered.")
	}
	return c
}

// duplicates divides the repeats among what can have brought them about.
func (s suspect) duplicates() (causes []Cause) {
	rest := s.total.Duplicates
	if most := s.total.MostDelivered; most != nil && s.total.FirstPoison > 0 {
		c := s.poison()
		c.Share = float64(min(rest, (most.Deliveries-1)*list.Sum(s.Faults, func(f scenario.Fault) int64 { return int64(f.Poison) })))
		causes, rest = append(causes, c), rest-int64(c.Share)
	}
	crash, crashed := list.Find(s.Faults, func(f scenario.Fault) bool { return f.Crash > 0 && ToMillis(f.At) <= s.span.End })
	causes = append(causes, weighted(s.grace(0, s.span.End, "what they held came again"), float64(max(1, rest))/2)...)
	if other, known := s.whyRepeats(); known && rest > 0 || !crashed && len(causes) == 0 {
		other.Share = float64(max(1, rest))
		causes = append(causes, other)
	}
	if crashed && rest > 0 {
		detail := fmt.Sprintf("%s crashed at %s, with events in hand that then came again", s.name(), instant(ToMillis(crash.At)))
		remedy := "Make the handler idempotent, since a crash always repeats those."
		if s.isLog() && s.Consume.CommitEvery > 0 {
			detail = fmt.Sprintf("%s crashed at %s, between commits that are %s apart, so what it had done since the last came again",
				s.name(), instant(ToMillis(crash.At)), ms(ToMillis(s.Consume.CommitEvery)))
			remedy = s.ofClient("Lower consume.commit_every, and make the handler idempotent, since a crash always repeats some.")
		}
		c := s.blame(CauseCrash, detail, remedy).during(ToMillis(crash.At), faultEnd(crash))
		c.Share = float64(rest) / 2
		causes = append(causes, c)
	}
	return causes
}

func (s suspect) ackWaitRemedy() string {
	return s.ofClient(either(", so that what a member holds is done in time.", s.lowerPrefetch(), step{true, "raise consume.ack_wait"}))
}

func (s suspect) repeats() Cause {
	c, _ := s.whyRepeats()
	return c
}

// whyRepeats reports whether a setting accounts for them.
func (s suspect) whyRepeats() (c Cause, known bool) {
	detail := fmt.Sprintf("%s got %s on top of %s", s.name(), counted(s.total.Duplicates, "repeats"), counted(s.total.Arrived, "events"))
	resent, ok := list.Find(s.view.Scenario.Classes, func(c scenario.Class) bool { return c.Resend != nil && s.total.Classes[c.Name].Duplicates > 0 })
	longest := max(s.total.Handler.Max, s.total.Handler.Mean*Millis(min(s.total.QueueMax, int64(cmp.Or(s.Consume, &scenario.Consume{}).Prefetch)))/Millis(s.Workers))
	if c, ok := s.refused(s.total.Deliveries - s.total.Started); ok {
		return c, true
	}
	switch {
	case ok:
		return s.blame(CauseRepeats, detail+", as "+layout.Name(resent.Name)+" was sent again",
			"Give the resends of "+layout.Name(resent.Name)+" a tight budget, or a longer timeout.").about(resent.Name), true
	case s.passesPollLimit():
		return s.rebalances(), true
	case s.Consume != nil && s.Consume.AckWait > 0 && 2*longest > ToMillis(s.Consume.AckWait):
		return s.blame(CauseRepeats, detail, s.ackWaitRemedy()), true
	case s.Retry != nil && s.Retry.AckDeadline > 0 && s.total.Handler.Max >= ToMillis(s.Retry.AckDeadline):
		return s.blame(CauseRepeats, detail, "Raise retry.ack_deadline above the time that a handling takes."), true
	case s.fails() || s.total.Deliveries > s.total.Started+s.total.Duplicates:
		return s.blame(CauseFailures, fmt.Sprintf("the handler of %s failed so often that %s took %s", s.name(), counted(s.total.Started, "events"), counted(s.total.Deliveries, "handlings")),
			"Put right what makes it fail, or allow for the retries with more capacity."), true
	}
	return s.blame(CauseRepeats, detail, "Find why events come again, or allow for the repeats with more capacity."), false
}

func (v *view) refusals() []Cause {
	if v.Total.Refused == 0 {
		return nil
	}
	detail := "the bus refused " + counted(v.Total.Refused, "events")
	if l, ok := list.Find(v.Losses, func(l Loss) bool { return l.Outcome == Rejected && l.Count <= v.Total.Refused }); ok {
		detail += ": " + layout.Text(l.Cause)
	}
	return []Cause{v.suspect(v.whole, "").blame(CauseBus, detail, "Put right what the bus's error names: no subscriber had a part in it.")}
}

func (s suspect) store() []Cause {
	const remedy = "Keep the store up and give it room, or replicate it: a command that it cannot take is refused."
	if outages := s.incidents(StoreOutage); len(outages) > 0 {
		detail := fmt.Sprintf("the store of %s was out of reach %s", s.name(), outages[0].event())
		return []Cause{s.blame(CauseStore, detail, remedy).by("").during(outages[0].At, outages[0].Until)}
	}
	if errors := s.total.StoreErrors; errors > 0 {
		return []Cause{s.blame(CauseStore, fmt.Sprintf("the store of %s returned %s", s.name(), counted(errors, "errors")), remedy).by("")}
	}
	return nil
}

// crash is the cause of a loss that began while the subscriber was down.
func (s suspect) crash(l Loss) []Cause {
	crash, ok := list.Find(s.Faults, func(f scenario.Fault) bool {
		return f.Crash > 0 && l.Outcome == Dropped && l.From >= ToMillis(f.At) && l.From <= faultEnd(f)
	})
	if !ok {
		return nil
	}
	what, remedy := "and nothing kept its events", "Keep them in a queue, with consume, or give commands the policy {use: durable, always: true, admit: publisher}."
	switch {
	case s.Consume != nil && s.Consume.Ack == scenario.AckBefore:
		what, remedy = "holding events that it had already acknowledged", s.ofClient("Acknowledge an event when it is done, with consume.ack: after.")
	case s.Consume != nil:
		return nil
	case s.Policy[l.Class].Use == scenario.Durable:
		what, remedy = "and lost what was not yet stored", "Store each command before it is sent, with always: true and admit: publisher in its policy."
	}
	return []Cause{s.blame(CauseCrash, fmt.Sprintf("%s crashed at %s, %s", s.name(), instant(ToMillis(crash.At)), what), remedy).during(ToMillis(crash.At), faultEnd(crash))}
}

// buffer names the class or the tenant that took most of a full buffer.
func (s suspect) buffer() []Cause {
	if s.Buffer == nil || s.total.QueueMax < int64(s.Buffer.Limit) {
		return nil
	}
	for _, among := range []struct {
		kind, remedy string
		parts        map[string]Part
	}{
		{"tenant", "Give that tenant a smaller share of the subscriber, with budgets.", s.stats.Tenants},
		{"class", "Give that class a policy with a tighter limit, so that it cannot take all of the buffer.", s.stats.Classes},
	} {
		share := func(name string) float64 { return among.parts[name].BufferShare }
		if top, _, ok := standsOut(slices.Sorted(maps.Keys(among.parts)), share); ok && len(among.parts) > 1 {
			detail := fmt.Sprintf("the %s %s took %.0f%% of the full buffer of %s", among.kind, layout.Name(top), 100*share(top), s.name())
			return s.because(s.blame(CauseBuffer, detail, among.remedy).about(top))
		}
	}
	return s.because(s.blame(CauseBuffer, fmt.Sprintf("%s filled its buffer of %s", s.name(), layout.Count(int64(s.Buffer.Limit))),
		"Raise buffer.limit to hold a burst, or add capacity for a load that lasts."))
}

func (s suspect) outage() []Cause {
	outages := s.incidents(Outage)
	if len(outages) == 0 {
		return nil
	}
	return []Cause{s.blame(CauseBus, fmt.Sprintf("the bus cut %s off at %s", s.name(), instant(outages[0].At)),
		"Let the bus hold a burst for it, or keep its events while it is away.").by("").during(outages[0].At, outages[0].Until)}
}
