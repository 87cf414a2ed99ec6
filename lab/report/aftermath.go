package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

func (v *view) recoveries() (all []Recovery) {
	slow := v.slow()
	for _, s := range v.phasesIn(scenario.Recovery) {
		for _, m := range slow {
			if recovery, ok := v.recovered(s, m.Name, 0); ok {
				all = append(all, recovery)
			}
		}
	}
	return all
}

// recovered finds when a subscriber got under its targets for good, allowing
// its ages some slack. It reports false if there is nothing to judge.
func (v *view) recovered(s span, name string, slack Millis) (Recovery, bool) {
	target := v.slo(name).Recovery
	stats, measured := s.Subscribers[name]
	overdue := list.Sum(s.windows, func(w Window) int64 { return w.Subscribers[name].Overdue })
	if !measured || target.Within == 0 || len(s.windows) == 0 || s.Planned+stats.QueueMax+stats.AgeEnd.Count+overdue == 0 {
		return Recovery{}, false
	}
	recovery := Recovery{Subscriber: name, Phase: s.Name}
	before, _ := list.Find(v.Windows, func(w Window) bool { return w.End == s.Start })
	queue := before.Subscribers[name].Queue
	most := int64(target.Queue)
	if v.Scenario.SLO.Recovery.Queue == 0 {
		most += v.gathering(v.member(name), s)
	}
	for _, w := range s.windows {
		sample := w.Subscribers[name]
		// What a member holds on to leaves no age, and is late all the same.
		stuck := slack < ToMillis(target.AgeP99)/2 && (sample.Overdue > most || sample.Overdue > 1+sample.Completed/99)
		recovery.Recovered = sample.Queue <= most && sample.AgeP99-slack <= ToMillis(target.AgeP99) && !stuck
		// A window that began with a long queue is known to be good only at its end.
		if !recovery.Recovered || queue > most {
			recovery.After = w.End - s.Start
		}
		queue = sample.Queue
	}
	return recovery, true
}

func (v *view) recovery() []Check {
	slow, limit := v.slow(), ToMillis(v.Scenario.SLO.Recovery.Within)
	return over(v.phasesIn(scenario.Recovery), func(s span) []Check {
		return s.forEach(slow, func(name string, stats Stats) (Check, bool) {
			recovery, ok := v.recovered(s, name, 0)
			if !ok {
				return Check{}, false
			}
			c := reads(s.reading(name, ""), recovery.After, limit, "ms")
			if !recovery.Recovered {
				last := s.windows[len(s.windows)-1].Subscribers[name]
				c.Verdict, c.Never = Fail, true
				c.Detail += fmt.Sprintf(" had not recovered at the end, with a queue of %s and age p99 %s", layout.Count(last.Queue), ms(last.AgeP99))
				if last.AgeP99 <= ToMillis(v.slo(name).Recovery.AgeP99) && last.Overdue > 0 {
					c.Detail += ", and " + counted(last.Overdue, "events") + " overdue"
				}
				if recovery.After < limit {
					c = c.doubted(CutShort, "the phase ended before the limit")
				}
			}
			if s.Planned > 0 && (s.Published < s.Planned || s.Owed(name) > 0) {
				c = c.restingOn(stats.AgeEnd.Count + stats.InFlight)
			}
			if c.Verdict == Fail {
				if excused, _ := v.recovered(s, name, s.OwnLateness.Max); excused.Recovered && excused.After <= limit {
					c = c.lateBy(s.OwnLateness.Max)
				}
			}
			return c, true
		})
	})
}

func (v *view) memoryReturn() (findings []Check) {
	returned := func(what string, baseline, now int64, s span) Check {
		detail := fmt.Sprintf("%s after %s, against %s at the baseline", what, s.label(), counted(baseline, "bytes"))
		return atMost(now, baseline+max(baseline/10, 1<<20), "bytes", detail)
	}
	var baseline span
	for _, s := range v.phases {
		switch {
		case s.cut:
		case s.plan.Role == scenario.Baseline:
			baseline = s
		case s.plan.Role == scenario.Recovery && baseline.began:
			findings = append(findings, s.forEach(v.members, func(name string, stats Stats) (Check, bool) {
				bytes := stats.MailboxBytes
				if gathering := min(v.gathering(v.member(name), s), stats.QueueEnd); gathering > 0 {
					bytes -= bytes / stats.QueueEnd * gathering
				}
				return returned("the mailbox of "+layout.Name(name), baseline.Subscribers[name].MailboxBytes, bytes, s), true
			})...)
			if baseline.HeapLive > 0 && s.HeapLive > 0 {
				findings = append(findings, returned("the live heap", baseline.HeapLive, s.HeapLive, s))
			}
		}
	}
	return findings
}

// steadySpans merges consecutive phases of one unchanging load, and keeps the
// stretches in which a controller may switch.
func (v *view) steadySpans() (spans []span) {
	continues := false
	for _, s := range v.phases {
		p := s.plan
		if p.RampTo != nil || p.Oscillate != nil || p.Trace != "" || len(p.Recorded) > 0 || p.Rates != "" || p.Rate == 0 || p.Control != nil && !*p.Control {
			continues = false
			continue
		}
		if continues && sameLoad(spans[len(spans)-1].plan, p) {
			last := &spans[len(spans)-1]
			last.End, last.cut = max(last.End, s.End), s.cut
		} else {
			spans = append(spans, s)
		}
		continues = true
	}
	return spans
}

func sameLoad(before, after scenario.Phase) bool {
	return before.Rate == after.Rate && before.Arrivals == after.Arrivals && after.Burst == 0 && maps.Equal(before.Set, after.Set)
}

func (v *view) stability() []Check {
	transitions := list.Group(v.Transitions, func(t Transition) string { return t.Subscriber })
	return over(v.steadySpans(), func(s span) (findings []Check) {
		for _, m := range v.members {
			if m.Controller != nil {
				findings = append(findings, flaps(s, m, transitions[m.Name]).of(s, m.Name))
			}
		}
		return findings
	})
}

func flaps(s span, m scenario.Copy, transitions []Transition) Check {
	var count int64
	var detail string
	for i := 1; i < len(transitions); i++ {
		left, entered := transitions[i-1], transitions[i]
		if left.Mode != Normal || entered.Mode != Controlled || left.At <= s.Start || entered.At >= s.End {
			continue
		}
		// Answering a new stall or crash is the controller's job, not a flap.
		if slices.ContainsFunc(m.Faults, func(f scenario.Fault) bool { return left.At <= ToMillis(f.At) && ToMillis(f.At) <= entered.At }) {
			continue
		}
		if count++; count == 1 {
			detail = fmt.Sprintf("%s first left at %s and entered again at %s, under a steady %s",
				layout.Name(m.Name), instant(left.At), instant(entered.At), layout.Quantity(s.plan.Rate, "events/s"))
		}
	}
	return atMost(count, 0, "flaps", detail)
}
