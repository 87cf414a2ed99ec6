package roster

import "github.com/pressurelab/pressurelab/lab/internal/model/waits"

// Explain says what each member that is wanted does, or why it is out.
func (r *Roster) Explain(look *waits.Look) {
	for i := range r.members {
		switch s := &r.members[i]; {
		case !s.wanted && s.state == Gone:
		case s.wanted && s.crashes > 0:
			look.Absent(waits.Crash, r.settings.Workers)
		case s.wanted && r.ConnectionStall(i, r.cfg.Line.At) > 0:
			look.Absent(waits.Stall, r.settings.Workers)
		case s.state == In || s.state == Leaving:
			s.member.Explain(look, i)
		case s.wanted && s.startUp.Armed():
			look.Absent(waits.StartUp, r.settings.Workers)
		case s.wanted:
			look.Absent(waits.Away, r.settings.Workers)
		}
	}
}
