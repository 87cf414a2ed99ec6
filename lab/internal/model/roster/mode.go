package roster

import (
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// controlled reports whether a controller has put the members' policies in force.
func (r *Roster) controlled() bool { return r.controller != nil && r.controller.Controlled() }

func (r *Roster) resetMode() {
	if c := r.declared.Controller; c != nil {
		r.controller = control.New(control.Config{
			Adaptive: c.Kind == scenario.Adaptive, Enter: control.Thresholds(c.Enter), Leave: control.Thresholds(c.Leave),
		})
	}
}

// Observe shows the controller a window, and says whether it may act on what it has seen.
func (r *Roster) Observe(window control.Window, mayAct bool) {
	c := r.controller
	if c == nil {
		return
	}
	if c.Observe(window); !mayAct || !c.Switch() {
		return
	}
	for m := range r.Members {
		m.Switch(c.Controlled())
	}
	if c.Controlled() {
		r.cfg.Books.ModeChanged(report.Controlled)
	} else {
		r.cfg.Books.ModeChanged(report.Normal)
	}
	r.sweep()
}

// modeAfterCrash starts a sole member afresh in normal mode. A group's mode outlives one member.
func (r *Roster) modeAfterCrash(victim *member.Member) {
	if r.sole == nil {
		r.imposeMode(victim)
		return
	}
	if r.controlled() {
		r.cfg.Books.ModeChanged(report.Normal)
	}
	r.resetMode()
}

// imposeMode puts an empty mailbox in the present mode.
func (r *Roster) imposeMode(on *member.Member) {
	if r.controlled() {
		on.Switch(true)
		on.Sweep()
	}
}

// sweep applies the policies to the mailboxes in steps, between which a driver lets go
// of its lock, so that a sender on an outside bus is not held up by all of it.
func (r *Roster) sweep() {
	for i := range r.members {
		if s := &r.members[i]; s.member != nil {
			if s.touch(); !s.member.Sweep() {
				r.cfg.Line.Set(&r.sweeping, r.cfg.Line.Now+1)
			}
		}
	}
}
