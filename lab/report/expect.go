package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// subject is what an expectation binds: a subscriber, or one of its classes or
// tenants, over a span.
type subject struct {
	span       span
	subscriber string
	part       string  // empty for the whole subscriber
	outcome    Outcome // if it is about events that were lost, and not late
	figures    Part
	age        Dist
}

func (s span) subject(subscriber, part string) (subject, bool) {
	stats, ok := s.Subscribers[subscriber]
	figures := Part{
		Published: s.Owed(subscriber), Outcomes: stats.Outcomes, Duplicates: stats.Duplicates,
		QueueMax: stats.QueueMax, StalenessMax: stats.StalenessMax, AgeEnd: &stats.AgeEnd, WorstSpan: stats.WorstSpan, Fate: stats.fate(),
	}
	if part != "" {
		var isClass bool
		if figures, isClass = stats.Classes[part]; !isClass {
			figures = stats.Tenants[part]
		}
	}
	subj := subject{span: s, subscriber: subscriber, part: part, figures: figures}
	if figures.AgeEnd != nil {
		subj.age = *figures.AgeEnd
	}
	// Otherwise what a phase left for the next would escape its limits, or count against them.
	if fate := figures.Fate; fate != nil {
		subj.figures.Outcomes, subj.figures.Asked, subj.age.Max = fate.Outcomes, fate.Asked, max(subj.age.Max, fate.AgeMax)
	}
	return subj, ok
}

// fate adds up the fates of the classes, if they have them.
func (s Stats) fate() (all *Fate) {
	for _, class := range s.Classes {
		if class.Fate != nil {
			all = cmp.Or(all, new(Fate))
			all.Outcomes, all.AgeMax = all.Plus(class.Fate.Outcomes), max(all.AgeMax, class.Fate.AgeMax)
		}
	}
	return all
}

func (s subject) who() string {
	if s.part == "" {
		return s.subscriber
	}
	return s.subscriber + "/" + s.part
}

func (s subject) reading() *Reading { return s.span.reading(s.who(), "") }

// bound is one limit of an expectation.
type bound struct {
	name  string
	judge func(subject) Check
}

// expectations adds one check for each limit that s sets, judged by the worst
// of the copies that it binds.
func (v *view) expectations(s span, add func(name string, findings []Check)) {
	for _, who := range slices.Sorted(maps.Keys(s.plan.Expect)) {
		limits := s.plan.Expect[who]
		var subjects []subject
		for _, m := range v.members {
			for part := range (scenario.Expect{who: limits}).For(m) {
				if subj, ok := s.subject(m.Name, part); ok {
					subjects = append(subjects, subj)
				}
			}
		}
		for _, b := range v.bounds(limits) {
			name := "expect:" + who + ":" + b.name
			if !s.whole {
				name += "@" + s.Name
			}
			// A copy's own limit takes the place of its group's.
			judged := list.Filter(subjects, func(subj subject) bool {
				own, has := s.plan.Expect[subj.who()]
				return !has || subj.who() == who || !slices.ContainsFunc(v.bounds(own), func(o bound) bool { return o.name == b.name })
			})
			add(name, over([]span{s}, func(span) []Check {
				return list.Map(judged, func(subj subject) Check {
					if outcome := Outcome(b.name); outcome == repeated || outcome == held || slices.Contains(everyOutcome, outcome) {
						subj.outcome = outcome
					}
					return b.judge(subj).concerning(subj)
				})
			}))
		}
	}
}

func (v *view) bounds(l scenario.Limits) (bounds []bound) {
	add := func(name string, written bool, judge func(subject) Check) {
		if written {
			bounds = append(bounds, bound{name, judge})
		}
	}
	add("age_p99", l.AgeP99 != nil, func(s subject) Check {
		c := s.ageP99(ToMillis(*l.AgeP99))
		if worst := s.figures.WorstSpan; l.Over != nil && worst != nil && worst.Count > 0 && (c.Verdict == Pass || worst.AgeP99 > Millis(c.Observed)) {
			c = s.worstSpan(*worst, ToMillis(*l.AgeP99))
		}
		return v.orStaleness(c, s.span, s.subscriber, min(s.figures.StalenessMax, stalenessP99(s.span.windows, s.subscriber)))
	})
	add("age_max", l.AgeMax != nil, func(s subject) Check {
		return v.orStaleness(s.ageMax(ToMillis(*l.AgeMax)), s.span, s.subscriber, s.figures.StalenessMax)
	})
	add("staleness", l.Staleness != nil, func(s subject) Check { return s.peak(s.figures.StalenessMax, ToMillis(*l.Staleness)) })
	add("queue_max", l.QueueMax != nil, func(s subject) Check {
		return v.despiteLateness(reads(s.reading(), s.figures.QueueMax, int64(*l.QueueMax), "events"), s.span, s.subscriber)
	})
	add("held_bytes", l.HeldBytes != nil, func(s subject) Check {
		return reads(s.reading(), s.span.Subscribers[s.subscriber].HeldBytes, int64(*l.HeldBytes), "bytes")
	})
	for _, outcome := range everyOutcome {
		amount := limitOn(l, outcome)
		add(string(outcome), amount != nil, func(s subject) Check { return v.outcome(s, outcome, *amount) })
	}
	add("duplicates", l.Duplicates != nil, func(s subject) Check { return s.count(s.figures.Duplicates, *l.Duplicates) })
	return bounds
}

func (s subject) ageP99(limit Millis) Check {
	if s.part == "" {
		return s.span.ageP99(s.subscriber, s.age, limit)
	}
	return s.span.percentile(s.who(), s.age, limit)
}

// worstSpan rests on all the subject's samples, or a quiet span would leave every run in doubt.
func (s subject) worstSpan(worst Span, limit Millis) Check {
	c := reads(s.span.reading(s.who(), FigureWorstSpan), worst.AgeP99, limit, "ms")
	c.Detail += fmt.Sprintf(", from %s to %s", instant(worst.From), instant(worst.To))
	return s.span.withBlocking(c.restingOn(s.age.Count).despite(s.span.OwnLateness.P99))
}

// ageMax needs one sample, not a hundred: a maximum is not an estimate.
func (s subject) ageMax(limit Millis) Check {
	oldest := s.age.Max
	if s.part == "" && (s.age.Count == 0 || s.span.whole) {
		oldest = max(oldest, longestWait(s.span.windows, s.subscriber))
	}
	c := s.peak(oldest, limit)
	if c.Verdict == Pass && s.age.Count == 0 && s.age.Max == 0 {
		return c.doubted(FewSamples, "nothing was handled")
	}
	return c
}

func (s subject) peak(observed, limit Millis) Check {
	return s.span.withBlocking(reads(s.reading(), observed, limit, "ms").despite(s.span.OwnLateness.Max))
}

func (s subject) count(observed int64, limit scenario.Amount) Check {
	return reads(s.reading(), float64(observed), math.Floor(limit.Of(s.figures.Published)), "events")
}

func (v *view) outcome(s subject, outcome Outcome, limit scenario.Amount) Check {
	c := s.count(s.figures.Of(outcome), limit)
	if outcome == Completed {
		c.AtLeast, c.Limit, c.Verdict = true, math.Ceil(limit.Of(s.figures.Published)), Pass
		if limit.Share > 0 && s.figures.Published == 0 {
			return v.shareOfNothing(s, c)
		}
		if c.Observed < c.Limit {
			c.Verdict = Fail
		}
	}
	if c.Verdict == Pass {
		return c
	}
	if v.abandoned() && (outcome == Pending || outcome == Completed && s.span.cut) || outcome == Unaccounted && v.inTransit(s.subscriber) {
		return c.doubted(CutShort, "the run ended before their fate was known")
	}
	if v.member(s.subscriber).HasMailbox() && slices.Contains([]Outcome{Replaced, Sampled, Stale, Rejected, Dropped}, outcome) {
		c = v.despiteLateness(c, s.span, s.subscriber)
	}
	if loss, ok := list.Find(v.Losses, func(l Loss) bool {
		return l.Subscriber == s.subscriber && l.Outcome == outcome && (s.part == "" || s.part == l.Class) &&
			(s.span.whole || l.From < s.span.End && l.Until >= s.span.Start)
	}); ok {
		c.Detail = join(c.Detail, loss.String())
	}
	return c
}

// shareOfNothing fails a promise of completions to a subscriber that was given none to make.
// If the load merely had none for it, nothing is known.
func (v *view) shareOfNothing(s subject, c Check) Check {
	c.Verdict, c.Limit, c.Detail = Fail, 1, c.Detail+" was given nothing to complete"
	if m := v.member(s.subscriber); s.span.cut || s.span.Published == 0 || len(v.producersOf(m)) == 0 && !goesAway(m) {
		return c.doubted(FewSamples, "")
	}
	return c
}

// tolerated counts, by row, the unaccounted events that a guarantee or expectations excuse.
// An expectation that was missed excuses nothing, and none excuses a command.
func (v *view) tolerated() map[row]int64 {
	tolerated := map[row]int64{}
	for _, m := range v.members {
		rows := list.Filter(v.accounts[m.Name], func(a Account) bool { return a.Unaccounted > 0 && v.kinds[a.Class] != scenario.Command })
		if len(rows) == 0 {
			continue
		}
		if v.Scenario.GuaranteeOf(m.Subscriber).Delivery == scenario.AtMostOnce {
			for _, a := range rows {
				tolerated[a.row()] = a.Unaccounted
			}
			continue
		}
		var byClass int64
		for _, a := range rows {
			tolerated[a.row()] = min(a.Unaccounted, v.excused(m, a.Class))
			byClass += tolerated[a.row()]
		}
		byTenant := list.Sum(v.Scenario.Tenants, func(t scenario.Tenant) int64 { return v.excused(m, t.Name) })
		// Nobody knows the classes of a tenant's losses, so the two may be the same
		// events, and only the excess of one over the other is certainly more.
		excess := max(0, byTenant-byClass)
		for _, a := range rows {
			more := min(excess, a.Unaccounted-tolerated[a.row()])
			tolerated[a.row()] += more
			excess -= more
		}
	}
	return tolerated
}

// excused counts the unaccounted events of a class or tenant that fall under a
// limit which was kept.
func (v *view) excused(m scenario.Copy, part string) int64 {
	within := func(s span) int64 {
		limits := s.plan.Expect.For(m)
		for _, bound := range []string{part, ""} {
			subj, _ := s.subject(m.Name, bound)
			if limit := limits[bound].Unaccounted; limit != nil && subj.count(subj.figures.Unaccounted, *limit).Verdict == Pass {
				subj, _ = s.subject(m.Name, part)
				return subj.figures.Unaccounted
			}
		}
		return 0
	}
	return max(within(v.whole), list.Sum(v.phases, within))
}
