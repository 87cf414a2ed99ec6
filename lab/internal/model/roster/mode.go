package roster

import (
	"github.com/pressurelab/pressurelab/lab/internal/model/member"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// mode is whether the members' policies are in force.
type mode struct {
	roster     *Roster
	controller *control.Controller // nil if they always are
	sweeping   timeline.Timer
}

func (m *mode) open(r *Roster) {
	m.roster, m.sweeping = r, timeline.Timer{Rank: timeline.Boundary, Ring: func() {
		m.sweep()
		r.cfg.Wake()
	}}
	m.reset()
}

func (m *mode) controlled() bool { return m.controller != nil && m.controller.Controlled() }

func (m *mode) reset() {
	if c := m.roster.declared.Controller; c != nil {
		m.controller = control.New(control.Config{
			Adaptive: c.Kind == scenario.Adaptive, Enter: control.Thresholds(c.Enter), Leave: control.Thresholds(c.Leave),
		})
	}
}

// Observe shows the controller a window, and says whether it may act on what it has seen.
func (r *Roster) Observe(window control.Window, mayAct bool) {
	c := r.mode.controller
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
	r.mode.sweep()
}

// crashed starts a sole member afresh in normal mode. A group's mode outlives one member.
func (m *mode) crashed(victim *member.Member) {
	if m.roster.sole == nil {
		m.impose(victim)
		return
	}
	if m.controlled() {
		m.roster.cfg.Books.ModeChanged(report.Normal)
	}
	m.reset()
}

// impose puts an empty mailbox in the present mode.
func (m *mode) impose(on *member.Member) {
	if m.controlled() {
		on.Switch(true)
		on.Sweep()
	}
}

// sweep applies the policies to the mailboxes in steps, between which a driver lets go
// of its lock, so that a sender on an outside bus is not held up by all of it.
func (m *mode) sweep() {
	r := m.roster
	for i := range r.members {
		if s := &r.members[i]; s.member != nil {
			if s.touch(); !s.member.Sweep() {
				r.cfg.Line.Set(&m.sweeping, r.cfg.Line.Now+1)
			}
		}
	}
}
