package report

import (
	"fmt"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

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
				if l, ok := list.Find(v.losses[a.row()], func(l Loss) bool { return l.Outcome == Pending }); ok {
					c.Detail = join(c.Detail, l.String())
					break
				}
			}
			c.Detail = join(c.Detail, consent(m, string(Pending), v.Total.Subscribers[m.Name].Pending))
		}
		findings = append(findings, v.despiteShortDrain(c, m.Name).of(v.whole, m.Name))
	}
	if unsent := v.Total.Planned - v.Total.Published; unsent > 0 && !asked {
		detail := fmt.Sprintf("the publisher had yet to send %s at %s", counted(unsent, "events"), instant(v.Ending.At))
		findings = append(findings, v.despiteShortDrain(atMost(unsent, 0, "events", detail), "").of(v.whole, ""))
	}
	return findings
}

// despiteShortDrain doubts a backlog if the lab's own lateness may have used up the drain.
func (v *view) despiteShortDrain(c Check, subscriber string) Check {
	if v.Ending.At-ToMillis(v.Scenario.Length()) > 2*v.Total.OwnLateness.Max {
		return c
	}
	return v.despiteLateness(c, v.whole, subscriber)
}

// left returns the backlog that a subscriber ended with. It is not judged if the run
// was cut short, or a limit on pending covers it.
func (v *view) left(m scenario.Copy) (events int64, judged bool) {
	stats, measured := v.Total.Subscribers[m.Name]
	if !measured || v.whole.cut {
		return 0, false
	}
	events = v.unlimited(m, v.accounts[m.Name], Pending, every)
	limited := slices.ContainsFunc(v.phases, func(s span) bool { return len(v.binding(m, s, limits(Pending))) > 0 })
	if !limited && v.Ending.Reason == DrainExpired {
		events = max(events, stats.QueueEnd-stats.Unaccounted) // repeats wait too, and a silent loss only seems to
	}
	return events, events > 0 || !limited
}

func faultEnd(f scenario.Fault) Millis { return ToMillis(f.At + f.Stall + f.Crash + f.Away) }
