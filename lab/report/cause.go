package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Cause is one reason for which a check failed.
type Cause struct {
	Kind    CauseKind `json:"kind"`
	Culprit string    `json:"culprit"` // the subscriber at fault; empty if it is the bus, a store or a resource
	From    Millis    `json:"from_ms"`
	Until   Millis    `json:"to_ms"`

	// The same in words, for people.
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

// CauseKind says what sort of thing a cause is.
type CauseKind string

const (
	CauseCapacity    CauseKind = "capacity"     // more came than its workers can do
	CauseSlowHandler CauseKind = "slow_handler" // the handling itself took too long
	CauseStall       CauseKind = "stall"
	CauseCrash       CauseKind = "crash"
	CauseAway        CauseKind = "away"
	CauseRebalance   CauseKind = "rebalance"
	CausePartitions  CauseKind = "partitions" // too few, or unevenly loaded
	CausePrefetch    CauseKind = "prefetch"   // some members held events while others had none
	CauseWindow      CauseKind = "window"     // no more may be unacknowledged
	CauseRetryDelay  CauseKind = "retry_delay"
	CauseRepeats     CauseKind = "repeats"
	CausePoison      CauseKind = "poison"
	CauseFailures    CauseKind = "failures"
	CauseLink        CauseKind = "link"
	CauseResource    CauseKind = "resource"
	CauseBlocking    CauseKind = "blocking" // it kept the publisher, or a stage, waiting
	CauseBuffer      CauseKind = "buffer"
	CauseStore       CauseKind = "store"
	CauseBus         CauseKind = "bus"
)

// cause is a Cause with its sentences. The zero value says that nothing stands out.
type cause struct {
	Cause
	words, remedy string
}

func (c cause) during(from, until Millis) cause {
	c.From, c.Until = from, until
	return c
}

// blameless is a cause that is no subscriber's.
func (s span) blameless(kind CauseKind, words, remedy string) cause {
	return cause{Cause{Kind: kind, From: s.Start, Until: s.End}, words, remedy}
}

func kindOfFault(f scenario.Fault) CauseKind {
	switch {
	case f.Crash > 0:
		return CauseCrash
	case f.Away > 0:
		return CauseAway
	}
	return CauseStall
}

// repeated stands for the limit on duplicates, where a subject has an outcome.
const repeated Outcome = "duplicates"

// withCause adds to a failure what the measurements single out.
func (v *view) withCause(c Check) Check {
	about := c.about
	if c.Verdict != Fail {
		c.Subscribers = nil
	}
	if c.about = nil; about == nil || c.Verdict != Fail || c.Name == "stability" {
		return c
	}
	var found cause
	switch s := v.suspect(about.span, about.subscriber); {
	case about.subscriber == "":
		found = cmp.Or(v.refusals(), s.holder(""), v.suspect(v.whole, "").holder(""))
	case about.outcome == repeated:
		found = cmp.Or(s.poison(), s.rebalances(), s.repeats())
	case about.outcome == "" || about.outcome == Pending || about.outcome == Stale:
		found = s.delay()
	case about.outcome == Completed:
		found = cmp.Or(s.loss(Rejected), s.loss(Dropped), s.loss(Unaccounted), s.loss(Failed), s.delay())
	default:
		found = s.loss(about.outcome)
	}
	c.Cause, c.Culprit, c.Remedy = found.words, found.Culprit, found.remedy
	if found.Kind != "" {
		found.Detail, found.Remedy = found.words, found.remedy
		c.Causes = []Cause{found.Cause}
	}
	return c
}

// suspect is a subscriber, with its figures over the span in which a check failed.
type suspect struct {
	view  *view
	span  span
	stats Stats
	scenario.Copy
}

func (v *view) suspect(s span, name string) suspect {
	return suspect{v, s, s.Subscribers[name], v.member(name)}
}

func (s suspect) name() string { return layout.Name(s.Name) }

func (s suspect) blame(kind CauseKind, words, remedy string) cause {
	return cause{Cause{Kind: kind, Culprit: s.Name, From: s.span.Start, Until: s.span.End}, words, remedy}
}

// incidents lists the subscriber's own of a kind, up to the end of the span.
func (s suspect) incidents(kind IncidentKind) []Incident {
	return only(s.view.Incidents, func(i Incident) bool { return i.Subscriber == s.Name && i.Kind == kind && i.At <= s.span.End })
}

// standsOut finds the item whose figure is half as large again as any other's.
func standsOut[T any, N ~int64 | ~float64](items []T, figure func(T) N) (top T, next N, ok bool) {
	if len(items) == 0 {
		return top, 0, false
	}
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(figure(b), figure(a)) })
	if len(items) > 1 {
		next = figure(items[1])
	}
	return items[0], next, figure(items[0]) > 0 && 2*figure(items[0]) >= 3*next
}

// loss finds why events ended in a way.
func (s suspect) loss(outcome Outcome) cause {
	if s.stats.Of(outcome) == 0 && s.view.Total.Subscribers[s.Name].Of(outcome) == 0 && len(s.incidents(Outage)) == 0 {
		return cause{}
	}
	switch outcome {
	case Rejected:
		return cmp.Or(s.view.refusals(), s.store(), s.buffer())
	case Dropped, Unaccounted:
		return cmp.Or(s.store(), s.crash(), s.buffer(), s.outage())
	case Failed:
		return cmp.Or(s.poison(), s.failures())
	}
	return cause{}
}

// failures names the error with which most of the subscriber's failed events ended.
func (s suspect) failures() cause {
	failed := only(s.view.Losses, func(l Loss) bool { return l.Subscriber == s.Name && l.Outcome == Failed })
	if len(failed) == 0 {
		return cause{}
	}
	most := slices.MaxFunc(failed, func(a, b Loss) int { return cmp.Compare(a.Count, b.Count) })
	return s.blame(CauseFailures, fmt.Sprintf("the handler of %s failed for %s: %s", s.name(), counted(most.Count, "events"), layout.Text(most.Cause)),
		"Put right what that error names. More attempts help only if it passes.")
}

func (v *view) refusals() cause {
	if v.Total.Refused == 0 {
		return cause{}
	}
	words := "the bus refused " + counted(v.Total.Refused, "events")
	if l, ok := find(v.Losses, func(l Loss) bool { return l.Outcome == Rejected && l.Count <= v.Total.Refused }); ok {
		words += ": " + layout.Text(l.Cause)
	}
	return v.whole.blameless(CauseBus, words, "Put right what the bus's error names: no subscriber had a part in it.")
}

func (s suspect) store() cause {
	const remedy = "Keep the store up and give it room, or replicate it: a command that it cannot take is refused."
	if outages := s.incidents(StoreOutage); len(outages) > 0 {
		return s.span.blameless(CauseStore, fmt.Sprintf("the store of %s was out of reach %s", s.name(), outages[0].event()), remedy).during(outages[0].At, outages[0].Until)
	}
	if errors := s.view.Total.Subscribers[s.Name].StoreErrors; errors > 0 {
		return s.span.blameless(CauseStore, fmt.Sprintf("the store of %s returned %s", s.name(), counted(errors, "errors")), remedy)
	}
	return cause{}
}

// crash is the cause if a crash is when most of the losses came about.
func (s suspect) crash() cause {
	var all, during int64
	var crash scenario.Fault
	for _, l := range only(s.view.Losses, func(l Loss) bool { return l.Subscriber == s.Name && (l.Outcome == Dropped || l.Outcome == Unaccounted) }) {
		all += l.Count
		if f, ok := find(s.view.faultsOf(s.Copy), func(f scenario.Fault) bool {
			return f.Crash > 0 && l.From <= faultEnd(f) && l.From >= ToMillis(f.At) && l.Outcome == Dropped
		}); ok {
			during, crash = during+l.Count, f
		}
	}
	if 2*during <= all {
		return cause{}
	}
	s.span.Start, s.span.End = ToMillis(crash.At), faultEnd(crash)
	words := fmt.Sprintf("%s crashed at %s", s.name(), instant(ToMillis(crash.At)))
	switch {
	case s.Consume != nil && s.Consume.Ack == scenario.AckBefore:
		return s.blame(CauseCrash, words+", holding events that it had already acknowledged", "Acknowledge an event when it is done, with consume.ack: after.")
	case slices.ContainsFunc(slices.Collect(maps.Values(s.Policy)), func(p scenario.Policy) bool { return p.Use == scenario.Durable }):
		return s.blame(CauseCrash, words+", and lost what was not yet stored", "Store each command before it is sent, with always: true and admit: publisher in its policy.")
	}
	return s.blame(CauseCrash, words+", and nothing kept its events", "Keep them in a queue, with consume, or give commands the policy {use: durable, always: true, admit: publisher}.")
}

// buffer names the class or the tenant that took most of a full buffer.
func (s suspect) buffer() cause {
	if s.Buffer == nil || s.view.Total.Subscribers[s.Name].QueueMax < int64(s.Buffer.Limit) {
		return cause{}
	}
	for _, among := range []struct {
		kind, remedy string
		parts        map[string]Part
	}{
		{"tenant", "Give each tenant a share of the subscriber, with budgets.", s.stats.Tenants},
		{"class", "Give that class a policy with a limit, so that it cannot take all of the buffer.", s.stats.Classes},
	} {
		share := func(name string) float64 { return among.parts[name].BufferShare }
		if top, _, ok := standsOut(slices.Sorted(maps.Keys(among.parts)), share); ok && len(among.parts) > 1 {
			return s.blame(CauseBuffer, fmt.Sprintf("the %s %s took %.0f%% of the full buffer of %s", among.kind, layout.Name(top), 100*share(top), s.name()), among.remedy)
		}
	}
	return s.blame(CauseBuffer, fmt.Sprintf("%s filled its buffer of %s", s.name(), layout.Count(int64(s.Buffer.Limit))),
		"Raise buffer.limit to hold a burst, or add workers for a load that lasts.")
}

func (s suspect) outage() cause {
	outages := s.incidents(Outage)
	if len(outages) == 0 {
		return cause{}
	}
	return s.span.blameless(CauseBus, fmt.Sprintf("the bus cut %s off at %s", s.name(), instant(outages[0].At)),
		"Let the bus hold a burst for it, or keep its events while it is away.").during(outages[0].At, outages[0].Until)
}
