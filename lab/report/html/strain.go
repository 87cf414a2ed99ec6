package html

import (
	"cmp"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/report"
)

// span is the phase that the diagram shows, in its run.
type span struct {
	report.Phase
	run   *report.Report
	index int
}

// mostStrained is the phase in which most events were lost, added to backlogs or kept out by
// full ones or, among equals, the busiest. Rates over the whole run would hide an overload,
// since the drain evens them out. It reports false if no phase lasted any time.
func mostStrained(r *report.Report) (span, bool) {
	var spans []span
	for i, p := range r.Phases {
		if p.End > p.Start {
			spans = append(spans, span{p, r, i})
		}
	}
	if len(spans) == 0 {
		return span{}, false
	}
	return slices.MaxFunc(spans, func(a, b span) int {
		return cmp.Or(cmp.Compare(a.strain(), b.strain()), cmp.Compare(a.Rate(a.Published), b.Rate(b.Published)))
	}), true
}

func (s span) length() report.Millis { return s.End - s.Start }

func (s span) strain() (events int64) {
	for name, stats := range s.Subscribers {
		var before report.Stats
		if s.index > 0 {
			before = s.run.Phases[s.index-1].Subscribers[name]
		}
		owed, keptOut := s.Owed(name), int64(0)
		if stats.HeldSenders > 0 {
			keptOut = max(0, owed-stats.Arrived)
		}
		// It may have caught up since. One that was full already may be doing nothing else.
		if before.HeldSenders == 0 {
			keptOut = max(keptOut, int64(s.Rate(owed)*seconds(stats.HeldSenders)))
		}
		events += keptOut + max(0, stats.QueueMax-before.QueueEnd) + stats.Rejected + stats.Dropped + stats.Failed + stats.Unaccounted
	}
	return events
}

func eventsIn(sent *report.Sent) (events int64) {
	for _, n := range sent.Classes {
		events += n
	}
	return events
}

// heldAtEnd counts the events that were due and not yet sent. It is zero for a phase
// that was cut short, since the report does not say how many were due by then.
func (s span) heldAtEnd() (events int64) {
	plans := s.run.Scenario.Phases
	if s.index >= len(plans) || s.length().Duration() < plans[s.index].Duration {
		return 0
	}
	for _, p := range s.run.Phases[:s.index+1] {
		if p.Sent == nil {
			return 0
		}
		events += p.Planned - eventsIn(p.Sent)
	}
	return events
}

// punctual reports whether the events due in the phase are those sent in it, give or take a hundredth of its length.
func (s span) punctual() bool {
	slack := s.length() / 100
	late := func(p report.Phase) bool { return p.End+p.PublisherLag.Max > s.Start+slack }
	return s.PublisherLag.Max <= slack && !slices.ContainsFunc(s.run.Phases[:s.index], late)
}

// membersReady returns how many took work, at the ends of the phase's windows. An older report does not know.
func (s span) membersReady(subscriber string) (fewest, most int, known bool) {
	fewest = math.MaxInt
	for _, w := range s.run.Windows {
		sample, ok := w.Subscribers[subscriber]
		if known = known || sample.Members > 0; ok && w.Phase == s.Name {
			fewest, most = min(fewest, sample.MembersReady), max(most, sample.MembersReady)
		}
	}
	return fewest, most, known && fewest <= most
}
