package roster

import (
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// scheduleFaults turns the faults that befall one member into requests of the roster.
func (s *memberState) scheduleFaults() {
	r := s.roster
	at := func(at time.Duration, rank timeline.Rank, step func()) {
		r.cfg.Line.Schedule(at, rank, func() { step(); s.Wake() })
	}
	for _, f := range r.declared.Faults {
		if !f.Befalls(s.ordinal) {
			continue
		}
		var over func()
		end := f.At + f.Stall + f.Crash + f.Away
		at(f.At, timeline.Fault, func() {
			if !slices.ContainsFunc(r.members[:s.index], func(earlier memberState) bool { return f.Befalls(earlier.ordinal) }) {
				r.cfg.Books.Incidents.Add(report.Scripted, f.At, end, r.describe(f))
			}
			if f.Crash > 0 {
				over = r.Kill(s.index, "lost in a crash")
			} else if f.Stall > 0 && !r.atSocket(f) {
				over = r.Pause(s.index, end)
			}
		})
		at(end, timeline.FaultEnd, func() {
			if r.cfg.Books.Moved(); over != nil {
				over()
			}
		})
	}
	for _, absence := range schedule.Absences(r.declared.Faults, s.ordinal) {
		s.away = s.away || absence.From == 0
		at(absence.From, timeline.Fault, func() { s.away = true })
		at(absence.Until, timeline.FaultEnd, func() { s.away = false })
	}
}

func (r *Roster) atSocket(f scenario.Fault) bool {
	return f.Layer == scenario.Connection && r.cfg.Socket
}

func (r *Roster) describe(f scenario.Fault) (what string) {
	switch {
	case f.Crash > 0:
		what = "crash"
	case f.Away > 0:
		what = "away"
	case f.Poison > 0:
		what = fmt.Sprintf("poison, in %d of its events", f.Poison)
	case r.atSocket(f):
		what = "connection stall"
	case f.Layer == scenario.Connection:
		what = "stall (of the handler: this bus has no connection)"
	default:
		what = "stall"
	}
	if f.Members != nil && r.sole == nil {
		what += fmt.Sprint(", of members ", *f.Members)
	}
	return what
}

// ConnectionStall returns how much longer the bus must leave a member's socket unread. It
// looks at nothing that changes, so any goroutine may ask.
func (r *Roster) ConnectionStall(index int, now time.Duration) (left time.Duration) {
	for _, f := range r.declared.Faults {
		if f.Layer == scenario.Connection && f.At <= now && f.Befalls(r.members[index].ordinal) {
			left = max(left, f.At+f.Stall-now)
		}
	}
	return left
}
