package report

import (
	"fmt"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
)

// programChecks adds the checks that only a user's processes can fail.
func (v *view) programChecks(add func(name string, findings []Check)) {
	var exits, acknowledged, lines []Check
	for _, p := range v.Programs {
		who, total := layout.Name(p.Subscriber), v.Total.Subscribers[p.Subscriber]
		if overran := p.ending(Overran); len(overran)+len(p.ending(Stopped)) > 0 {
			detail := layout.Some(list.Map(overran, func(p Process) string { return layout.Name(p.Member) + " was killed at " + instant(p.Ended) }), few, ", ")
			exits = append(exits, atMost(int64(len(overran)), 0, "members", detail))
		}
		// A client may hold back its last few acknowledgements, but not all that it has ever owed.
		if total.Completed > 0 && v.Ending.Reason == Finished && p.Unacknowledged >= total.Completed {
			acknowledged = append(acknowledged, atMost(total.Completed, 0, "events", who+" acknowledged nothing that it did"))
		}
		if p.AckedEarly && total.Dropped == 0 {
			lines = append(lines, atMost(1.0, 0, "subscribers", "").doubted(Unwitnessed,
				"the broker had settled an event before "+who+" printed its line, and no kill fell between the two"))
		}
		if p.Unwitnessed > 0 {
			lines = append(lines, atMost(1.0, 0, "subscribers", "").doubted(Unwitnessed,
				who+" was killed before a line, and then acknowledged "+counted(p.Unwitnessed, "events")+" with none, as it would if it skips repeats"))
		}
	}
	add("exit_in_grace", exits)
	add("acknowledged", acknowledged)
	add("line_before_ack", lines)
}

func (p Program) ending(end End) []Process {
	return list.Filter(p.Processes, func(p Process) bool { return p.End == end })
}

func (v *view) programWarnings() (warnings []string) {
	for _, p := range v.Programs {
		warn := func(when bool, format string, args ...any) {
			if when {
				warnings = append(warnings, layout.Name(p.Subscriber)+": "+fmt.Sprintf(format, args...))
			}
		}
		unapplied := "consume, workers, batch, retry and any mailbox"
		if p.Witness == Lines {
			unapplied = "service, fail, poison, uses, " + unapplied
		}
		exited := list.Filter(p.ending(Exited), func(p Process) bool { return p.Ended > 0 })
		warn(true, "a program has its own settings, so %s were not applied", unapplied)
		warn(p.Witness == Lines, "the run trusts that the line which matches %q is printed only after the work has taken effect", p.Receipt)
		warn(p.Witness == Lines && v.Total.Subscribers[p.Subscriber].Dropped > 0, "a line that is printed after the acknowledgement can be lost with work that was done")
		warn(p.Unacknowledged > 0, "it left %s done and unacknowledged, which the broker would deliver again", counted(p.Unacknowledged, "events"))
		warn(len(exited) > 0, "it exited by itself %s; see the incidents", counted(int64(len(exited)), "times"))
		warn(p.Trouble != "", "%s", layout.Text(p.Trouble))
	}
	return warnings
}
