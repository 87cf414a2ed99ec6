package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// MaxPublisherLag is how late the publisher may be, at the 99th percentile.
const MaxPublisherLag = 50 * time.Millisecond

const maxLag = Millis(MaxPublisherLag / time.Millisecond)

// refusedLoad is the one way to fail offered_load that needs no clock, so it holds
// for a brief report too.
func (v *view) refusedLoad() []Check {
	if v.Total.Refused == 0 || v.Total.Refused < v.Total.Published || v.handled() {
		return nil
	}
	loss, _ := list.Find(v.Losses, func(l Loss) bool { return l.Outcome == Rejected })
	c := atMost(v.Total.Refused, 0, "events", join("the bus refused every event", layout.Text(loss.Cause)))
	return []Check{c.concerning(subject{span: v.whole, subscriber: loss.Subscriber, outcome: Rejected})}
}

func (v *view) offeredLoad() []Check {
	return over(v.phases, func(s span) []Check {
		if s.Planned == 0 {
			return nil
		}
		c := atMost(s.PublisherLag.P99, maxLag, "ms", "publisher lag p99 in "+s.label()).despite(s.OwnLateness.P99)
		if c.Verdict == Fail {
			// Only a miss needs samples: if all of ten events were on time, the load was offered.
			c = c.restingOn(s.PublisherLag.Count)
		}
		if unsent := s.Planned - s.Published; unsent > 0 && c.Verdict != Fail {
			late := c.Doubt == LabLate && s.PublisherLag.Max-s.OwnLateness.Max <= maxLag // and no one call blocked
			c = atMost(unsent, 0, "events", fmt.Sprintf("%s published %s of %s", s.label(), layout.Count(s.Published), layout.Count(s.Planned)))
			if s.cut || v.abandoned() {
				c = c.doubted(CutShort, "the run stopped first")
			} else if late {
				c = c.lateBy(s.OwnLateness.P99)
			}
		}
		c.Reading = s.reading("", "")
		return []Check{s.withBlocking(c).of(s, "")}
	})
}

// withBlocking adds to a failure how long the publisher was blocked.
func (s span) withBlocking(c Check) Check {
	if c.Verdict == Fail {
		c.Detail = join(c.Detail, s.blocked())
	}
	return c
}

// longestWait is the age of the oldest event that waited through a window in
// which the subscriber completed nothing.
func longestWait(windows []Window, subscriber string) (longest Millis) {
	for _, w := range windows {
		if sample := w.Subscribers[subscriber]; sample.Completed == 0 {
			longest = max(longest, sample.AgeP99, sample.AgeMax)
		}
	}
	return longest
}

// ageP99 judges a subscriber's ages. Only a handled event leaves a sample, so
// where too few were handled, or more than one in a hundred never were, the
// events that waited speak instead.
func (s span) ageP99(subscriber string, age Dist, limit Millis) Check {
	waiting := s.Subscribers[subscriber].InFlight
	var waited Millis
	switch {
	case age.Count == 0, age.Count < minSamples && age.Count+waiting >= minSamples:
		waited = longestWait(s.windows, subscriber)
	case s.whole && age.Count >= minSamples && waiting > age.Count/99 && len(s.windows) > 0:
		waited = longestWait(s.windows[len(s.windows)-1:], subscriber)
	}
	if waited > age.P99 {
		c := reads(s.reading(subscriber, FigureWaiting), waited, limit, "ms")
		c.Detail += " completed nothing for a time while events waited"
		if c = c.despite(s.OwnLateness.Max); c.Verdict == Pass {
			c = c.restingOn(age.Count)
		}
		return s.withBlocking(c)
	}
	return s.percentile(subscriber, age, limit)
}

func (s span) percentile(who string, age Dist, limit Millis) Check {
	return s.withBlocking(reads(s.reading(who, ""), age.P99, limit, "ms").restingOn(age.Count).despite(s.OwnLateness.P99))
}

// forEach gathers a finding from each of the members that left figures in s.
func (s span) forEach(members []scenario.Copy, judge func(name string, stats Stats) (Check, bool)) (findings []Check) {
	for _, m := range members {
		if stats, ok := s.Subscribers[m.Name]; ok {
			if c, ok := judge(m.Name, stats); ok {
				findings = append(findings, c.of(s, m.Name))
			}
		}
	}
	return findings
}

// idle reports whether a finding from a phase without load for a subscriber is to be
// ignored. Such a phase proves nothing, but a backlog served late in it is still late.
func (s span) idle(subscriber string, c Check) bool {
	unowed := s.Planned == s.Published && s.Owed(subscriber) == 0
	return (s.Planned == 0 || unowed) && c.Observed <= c.Limit
}

// settled judges each slow subscriber over each controlled phase's settled part.
func (v *view) settled(judge func(s span, name string, settled Settled) Check) []Check {
	slow := v.slow()
	return over(v.phasesIn(scenario.Controlled), func(s span) []Check {
		if settle := v.Scenario.SLO.Settle; settle != nil {
			s.windows = list.Filter(s.windows, func(w Window) bool { return w.End > s.Start+ToMillis(*settle) })
		}
		return s.forEach(slow, func(name string, stats Stats) (Check, bool) {
			if stats.Settled == nil {
				return Check{}, false
			}
			c := judge(s, name, *stats.Settled)
			return c, !s.idle(name, c)
		})
	})
}

func (v *view) controlledAge() []Check {
	return v.settled(func(s span, name string, settled Settled) Check {
		return s.ageP99(name, settled.AgeEnd, ToMillis(v.slo(name).ControlledAgeP99))
	})
}

func (v *view) controlledStaleness() []Check {
	if len(v.rowsOf(scenario.State)) == 0 || !slices.ContainsFunc(v.slos, func(slo scenario.SLO) bool { return slo.ControlledStaleness > 0 }) {
		return nil
	}
	return v.settled(func(s span, name string, settled Settled) Check {
		c := reads(s.reading(name, ""), settled.StalenessMax, ToMillis(v.slo(name).ControlledStaleness), "ms").despite(s.OwnLateness.Max)
		if c.Verdict == Pass { // one key that waited too long is a miss, however little was handled
			c = c.restingOn(settled.AgeEnd.Count)
		}
		return c
	})
}
