package record

import (
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/report"
)

// sending is what the publishers did while one phase lasted.
type sending struct {
	classes []int64
	waited  float64 // nanoseconds, of which many late events would overflow a Duration
	blocked time.Duration
}

// send counts a call in the phase in which it began, and its length in each that it ran through.
func (p *Publisher) send(s *sender, m schedule.Message, began, returned time.Duration) {
	phases := p.plan.Phases
	for s.sentIn < len(phases) && began >= phases[s.sentIn].End {
		s.sentIn++
	}
	if s.sentIn == len(phases) {
		return
	}
	p.sendings[s.sentIn].classes[m.Class]++
	p.sendings[s.sentIn].waited += float64(began - m.Due)
	for i := s.sentIn; i < len(phases) && began < returned; i++ {
		until := min(returned, phases[i].End)
		p.sendings[i].blocked += until - began
		began = until
	}
}

func (p *Publisher) sent(phase int) *report.Sent {
	s := p.sendings[phase]
	sent := &report.Sent{Classes: map[string]int64{}, Blocked: report.ToMillis(s.blocked)}
	var events int64
	for i, n := range s.classes {
		if events += n; n > 0 {
			sent.Classes[p.plan.Classes[i].Name] = n
		}
	}
	sent.Wait = report.ToMillis(time.Duration(s.waited / float64(max(1, events))))
	return sent
}
