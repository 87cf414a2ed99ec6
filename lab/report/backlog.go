package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// fullDrain is the shortest drain in which a backlog is meant to be worked off.
const fullDrain = 30 * time.Second

func (v *view) backlog() (findings []Check) {
	asked := false
	for _, m := range v.members {
		left, judged := v.left(m)
		if asked = asked || !judged; !judged || v.Total.Published == 0 {
			continue
		}
		c := atMost(left, 0, "events", "")
		if left > 0 {
			c.Detail = fmt.Sprintf("%s had %s left at %s", layout.Name(m.Name), counted(left, "events"), instant(v.Ending.At))
			if left > v.Total.Subscribers[m.Name].Pending {
				c.Detail += ", counting repeats"
			}
			for _, a := range v.accounts[m.Name] {
				if l, ok := find(v.losses[a.row()], func(l Loss) bool { return l.Outcome == Pending }); ok {
					c.Detail = join(c.Detail, l.String())
					break
				}
			}
		}
		findings = append(findings, c.of(v.whole, m.Name))
	}
	if unsent := v.Total.Planned - v.Total.Published; unsent > 0 && !asked {
		detail := fmt.Sprintf("the publisher had yet to send %s at %s", counted(unsent, "events"), instant(v.Ending.At))
		findings = append(findings, atMost(unsent, 0, "events", detail).of(v.whole, ""))
	}
	return findings
}

// left returns the backlog that a subscriber ended with. It is not judged if the run
// was cut short, or its author asked for one.
func (v *view) left(m scenario.Copy) (events int64, judged bool) {
	stats, measured := v.Total.Subscribers[m.Name]
	if drain := v.Scenario.Drain; v.firstRules() || !measured || v.whole.cut || drain == nil || *drain < fullDrain || v.outlasted(m) {
		return 0, false
	}
	if v.whole.plan.Expect.For(m)[""].Pending != nil {
		return 0, false
	}
	expected, limited := v.expectedPending(m)
	if events = stats.Pending - expected; !limited && v.Ending.Reason == DrainExpired {
		events = max(events, stats.QueueEnd-stats.Unaccounted) // repeats wait too, and a silent loss only seems to
	}
	return events, events > 0 || !limited
}

// expectedPending counts the pending events that a limit on a phase, a class or a tenant covers.
func (v *view) expectedPending(m scenario.Copy) (events int64, limited bool) {
	within := func(s span) (most int64) {
		var byClass, byTenant int64
		for part, limits := range s.plan.Expect.For(m) {
			if limits.Pending == nil {
				continue
			}
			limited = true
			switch subj, _ := s.subject(m.Name, part); {
			case part == "":
				most = subj.figures.Pending
			case v.kinds[part] != "":
				byClass += subj.figures.Pending
			default:
				byTenant += subj.figures.Pending
			}
		}
		return max(most, byClass, byTenant)
	}
	events = max(within(v.whole), sum(v.phases, within))
	return events, limited
}

// outlasted reports whether a fault kept a subscriber from its events until the end. Members
// are to take over from one that has gone, but not from one that holds on to its events.
func (v *view) outlasted(m scenario.Copy) bool {
	lasting := only(v.faultsOf(m), func(f scenario.Fault) bool {
		return f.Poison == 0 && ToMillis(f.At) <= v.Ending.At && faultEnd(f) >= v.Ending.At
	})
	if m.Consume == nil || slices.ContainsFunc(lasting, func(f scenario.Fault) bool { return f.Stall > 0 }) {
		return len(lasting) > 0
	}
	for n := range max(1, m.Members) {
		if !slices.ContainsFunc(lasting, func(f scenario.Fault) bool { return f.Befalls(n + 1) }) {
			return false
		}
	}
	return true
}

// faultsOf leaves out the faults that befall other copies.
func (v *view) faultsOf(m scenario.Copy) []scenario.Fault {
	return only(m.Faults, func(f scenario.Fault) bool {
		return m.Count == 0 || f.Members == nil ||
			slices.ContainsFunc(*f.Members, func(n int) bool { return m.Name == fmt.Sprint(m.Group, "-", n) })
	})
}

func faultEnd(f scenario.Fault) Millis { return ToMillis(f.At + f.Stall + f.Crash + f.Away) }
