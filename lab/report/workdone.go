package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// workDone asks that every accepted command was done, and that nobody did nothing.
func (v *view) workDone() (findings []Check) {
	for _, m := range v.members {
		if _, measured := v.Total.Subscribers[m.Name]; !measured || !v.hadWork(m) {
			continue
		}
		commands := list.Filter(v.accounts[m.Name], func(a Account) bool { return v.kinds[a.Class] == scenario.Command })
		state := list.Filter(v.accounts[m.Name], func(a Account) bool { return v.kinds[a.Class] == scenario.State })
		found := []Check{
			v.undone(m, commands, Failed, "commands"), v.undone(m, commands, Rejected, "commands"), v.ineffective(m, commands),
			v.undone(m, state, Rejected, "events"), // which final_state does not follow, since it was never accepted
		}
		if v.routesFailures(m) {
			found = found[1:] // those who receive the route's commands are judged on them
		}
		// One finding is enough for a subscriber, and the first says most.
		c := v.didNothing(m)
		if first := slices.MaxFunc(found, bySeverity); first.Verdict != Pass && bySeverity(first, c) >= 0 {
			c = first
		}
		findings = append(findings, c)
	}
	return findings
}

// routesFailures reports whether all that a subscriber failed became commands that another
// was owed. One that was away at the time was owed nothing, and so answers for nothing.
func (v *view) routesFailures(m scenario.Copy) bool {
	return slices.ContainsFunc(v.Scenario.Classes, func(c scenario.Class) bool {
		return c.From == m.Name && c.On == scenario.OnFailure && c.Kind == scenario.Command &&
			slices.ContainsFunc(v.Conservation, func(a Account) bool {
				return a.Class == c.Name && a.Published >= v.Total.Subscribers[m.Name].Failed
			})
	})
}

// hadWork reports whether anything was published to a subscriber's topics. One that was away was owed none of it.
func (v *view) hadWork(m scenario.Copy) bool {
	if slices.ContainsFunc(v.accounts[m.Name], func(a Account) bool { return a.Published > 0 }) {
		return true
	}
	return goesAway(m) && slices.ContainsFunc(v.Scenario.Classes, func(c scenario.Class) bool {
		return v.Scenario.Receives(m.Subscriber, c) && (c.From == "" && v.Total.Published > 0 || v.Total.Subscribers[c.From].Completed > 0)
	})
}

func goesAway(m scenario.Copy) bool {
	return slices.ContainsFunc(m.Faults, func(f scenario.Fault) bool { return f.Away > 0 })
}

func (v *view) undone(m scenario.Copy, rows []Account, outcome Outcome, unit string) Check {
	c := atMost(v.unlimited(m, rows, outcome, unasked), 0, unit, "")
	if outcome == Rejected && m.Buffer != nil {
		c = v.despiteLateness(c, v.whole, m.Name)
	}
	if c.Verdict == Fail {
		var t tally
		for _, a := range rows {
			t.cite(v, a, outcome, unasked(a.Outcomes, a.Asked, outcome))
		}
		c.Detail = join(layout.Some(t.evidence, few, "; "), consent(m, string(outcome), v.Total.Subscribers[m.Name].Of(outcome)))
	}
	return c.concerning(subject{span: v.whole, subscriber: m.Name, outcome: outcome})
}

// ineffective finds the commands for which a handler that reports its effects returned no
// error and reported none. They fall under a limit on failed, beside those that did fail.
func (v *view) ineffective(m scenario.Copy, commands []Account) Check {
	skipped := list.Sum(commands, func(a Account) int64 { return oneIf(a.Effects > 0) * max(0, a.Completed-a.Effects) })
	all, _ := v.whole.subject(m.Name, "")
	var room int64
	if limit := v.Scenario.Expect.For(m)[""].Failed; limit != nil {
		room = max(0, int64(math.Floor(limit.Of(all.figures.Published)))-all.figures.Failed)
	}
	detail := fmt.Sprintf("%s completed %s with no call of Effect", layout.Name(m.Name), counted(skipped, "commands"))
	c := atMost(skipped, room, "commands", join(detail, consent(m, string(Failed), all.figures.Failed+skipped)))
	return c.concerning(subject{span: v.whole, subscriber: m.Name, outcome: Completed})
}

// didNothing holds even against what a policy asked for. It takes a limit on what was
// completed, or on all that became of the events.
func (v *view) didNothing(m scenario.Copy) Check {
	rows := v.accounts[m.Name]
	owed := list.Sum(rows, func(a Account) int64 { return a.Published })
	if v.whole.cut || v.inTransit(m.Name) || slices.ContainsFunc(rows, func(a Account) bool { return a.Completed > 0 }) ||
		v.limited(m, v.whole, limits(Completed)) ||
		owed > 0 && list.Sum(everyOutcome, func(o Outcome) int64 { return v.unlimited(m, rows, o, every) }) == 0 {
		return atMost[int64](0, 0, "commands", "")
	}
	detail := fmt.Sprintf("%s completed none of %s", layout.Name(m.Name), counted(owed, "events"))
	if owed == 0 {
		detail = layout.Name(m.Name) + " was away for all that was published to its topics"
	}
	c := Check{Verdict: Fail, Limit: 1, AtLeast: true, Unit: "events", Detail: join(detail, consent(m, string(Completed), 0))}
	return c.concerning(subject{span: v.whole, subscriber: m.Name, outcome: Completed})
}

// Unsustainable lists what pressure search and pressure advise hold against a run besides
// its checks: a queue that grows as keeps_up defines that, even where a limit allows it,
// and events that a buffer or a bus gave up and no expectation allows. A short run can
// pass at a rate that it could never keep up, and so can one that drops all the excess.
func (r *Report) Unsustainable() (reasons []string) {
	v := newView(r)
	for _, m := range v.members {
		for _, outcome := range []Outcome{Dropped, Rejected} {
			if n := v.unlimited(m, v.accounts[m.Name], outcome, unasked); n > 0 {
				reasons = append(reasons, fmt.Sprintf("%s %s %d", layout.Name(m.Name), outcome, n))
			}
		}
		for _, s := range v.mustHold() {
			if c := v.growth(m, s); c.Verdict == Fail {
				reasons = append(reasons, c.Detail)
			}
		}
	}
	return reasons
}
