package subscription

import (
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
	"github.com/pressurelab/pressurelab/lab/internal/rules/control"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// mode is whether the subscriber's policies are in force.
type mode struct {
	controller *control.Controller // nil if they always are
	sweeping   timeline.Timer
}

func (m *mode) current() report.Mode {
	if m.controller != nil && m.controller.Controlled() {
		return report.Controlled
	}
	return report.Normal
}

func (s *Subscription) openMode() {
	s.mode.sweeping = s.timer(timeline.Boundary, s.sweep)
	s.resetController()
}

// resetController starts afresh in normal mode, as after a crash.
func (s *Subscription) resetController() {
	if s.mode.current() == report.Controlled {
		s.modeChanged(report.Normal)
	}
	if c := s.declared.Controller; c != nil {
		s.mode.controller = control.New(control.Config{
			Adaptive: c.Kind == scenario.Adaptive, Enter: control.Thresholds(c.Enter), Leave: control.Thresholds(c.Leave),
		})
	}
}

func (s *Subscription) switchIfDue() {
	if c := s.mode.controller; c != nil && c.Switch() {
		for m := range s.Members {
			m.Switch(c.Controlled())
		}
		s.modeChanged(s.mode.current())
		s.sweep()
	}
}

// sweep applies the policies to the backlog in steps, between which a driver lets go
// of its lock, so that a sender on an outside bus is not held up by all of it.
func (s *Subscription) sweep() {
	for _, st := range s.seats {
		if st.touch(); !st.member.Sweep() {
			s.line.Set(&s.mode.sweeping, s.line.Now+1)
		}
	}
}

func (s *Subscription) modeChanged(mode report.Mode) {
	transition := report.Transition{Subscriber: s.declared.Name, At: report.ToMillis(s.line.At), Mode: mode}
	s.history.transitions = append(s.history.transitions, transition)
	s.cfg.Observer.ModeChanged(transition)
}
