package roster

import (
	"fmt"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// scheduleFaults turns the faults that befall one member into requests of the roster.
func (s *memberState) scheduleFaults() {
	r := s.roster
	for _, f := range r.declared.Faults {
		if !f.Befalls(s.ordinal) || f.Deploy != nil {
			continue
		}
		var over func()
		victim, end := s, f.At+f.Stall+f.Crash+f.Away
		r.cfg.Line.Schedule(f.At, timeline.Fault, func() {
			if !slices.ContainsFunc(r.members[:s.index], func(earlier memberState) bool { return f.Befalls(earlier.ordinal) }) {
				r.cfg.Books.Incidents.Add(report.Scripted, f.At, end, r.describe(f))
			}
			if f.Members != nil {
				victim = r.nth(s.index)
			}
			if r.Program != nil {
				over = r.Program.Impose(victim.index, f)
			}
			switch {
			case over != nil:
			case f.Crash > 0:
				over = r.Kill(victim.index, "lost in a crash")
			case f.Stall > 0 && !r.atSocket(f):
				over = r.Pause(victim.index, end)
			case f.Away > 0 && f.At > 0:
				over = victim.goAway()
			}
			victim.Wake()
		})
		if f.Away > 0 && f.At == 0 {
			over = s.goAway() // before it has joined
		}
		// An absence ends after any that begins at that instant, so that the member does not come back between them.
		rank := timeline.FaultEnd
		if f.Away > 0 && slices.ContainsFunc(r.declared.Faults, func(next scenario.Fault) bool { return next.Away > 0 && next.At == end }) {
			rank = timeline.Completion
		}
		r.cfg.Line.Schedule(end, rank, func() {
			if r.cfg.Books.Moved(); over != nil {
				over()
			}
			victim.Wake()
		})
	}
}

// nth returns the member that a fault means by a number, from 0. Once members have been
// replaced, their indexes have gaps, which it skips.
func (r *Roster) nth(n int) *memberState {
	for _, wanted := range []bool{true, false} {
		for i := range r.members {
			if s := &r.members[i]; s.wanted == wanted {
				if n--; n < 0 {
					return s
				}
			}
		}
	}
	panic("roster: a fault befalls a member that there cannot be")
}

func (s *memberState) goAway() (back func()) {
	if s.absences++; s.roster.sole == nil {
		s.allow(0)
	}
	return func() { s.absences-- }
}

func (r *Roster) scheduleDeploys() {
	for _, f := range r.declared.Faults {
		if f.Deploy != nil {
			r.cfg.Line.Schedule(f.At, timeline.Fault, func() {
				r.Deploy(f.Deploy)
				r.cfg.Wake()
			})
		}
	}
}

func (r *Roster) atSocket(f scenario.Fault) bool {
	return f.Layer == scenario.Connection && r.cfg.Socket
}

func (r *Roster) describe(f scenario.Fault) (what string) {
	switch {
	case f.Crash > 0 && f.Layer == scenario.Connection && r.Program != nil:
		what = "connections cut"
	case f.Crash > 0 && f.Layer == scenario.Connection:
		what = "crash (of the member: only a program's connections can be cut)"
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
func (r *Roster) ConnectionStall(index int, now time.Duration) time.Duration {
	return StallLeft(r.declared.Faults, r.members[index].ordinal, now)
}

// StallLeft returns how much longer some faults stall the connection of a member, counted from 1.
func StallLeft(faults []scenario.Fault, ordinal int, now time.Duration) (left time.Duration) {
	for _, f := range faults {
		if f.Layer == scenario.Connection && f.At <= now && f.Befalls(ordinal) {
			left = max(left, f.At+f.Stall-now)
		}
	}
	return left
}
