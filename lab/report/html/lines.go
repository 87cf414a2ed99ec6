package html

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// figure is one line of the timeline. Its key is its name in timeline.js.
type figure struct {
	key      string
	of       func(*report.Sample) float64
	worse    func(a, b float64) float64 // of two subscribers
	overStep func(s step, values []float64) float64
}

var figures = []figure{
	{"arrivals", func(s *report.Sample) float64 { return s.ArrivalRate }, higher, mean},
	{"completions", func(s *report.Sample) float64 { return s.CompletionRate }, lower, mean},
	{"queue", func(s *report.Sample) float64 { return float64(s.Queue) }, higher, peak},
	{"predicted", predicted, higher, peak},
	{"p50", func(s *report.Sample) float64 { return age(s, s.AgeP50) }, higher, peak},
	{"p99", func(s *report.Sample) float64 { return age(s, s.AgeP99) }, higher, peak},
	{"max", func(s *report.Sample) float64 { return age(s, s.AgeMax) }, higher, peak},
	{"staleness", func(s *report.Sample) float64 { return float64(s.Staleness) }, higher, peak},
	{"mailbox", func(s *report.Sample) float64 { return float64(s.MailboxBytes) }, higher, peak},
}

func predicted(s *report.Sample) float64 {
	if s.QueuePredicted == nil {
		return absent
	}
	return math.Round(*s.QueuePredicted)
}

// age leaves a gap where nothing ended and nothing waited: zero would read as prompt.
func age(s *report.Sample, percentile report.Millis) float64 {
	if s.Completed == 0 && max(s.AgeP99, s.AgeMax) == 0 {
		return absent
	}
	return float64(percentile)
}

// measured returns a group's worst figures, step by step.
func measured(g group, steps []step) map[string]series {
	lines := map[string]series{}
	var sample report.Sample // one for all, since it escapes
	for _, s := range steps {
		values := make([][]float64, len(figures)) // by figure, then by window
		for w, window := range s {
			for f := range figures {
				values[f] = append(values[f], absent)
			}
			for i := range g.members {
				var ok bool
				if sample, ok = window.Subscribers[g.members[i].Name]; ok {
					for f, fig := range figures {
						values[f][w] = fig.worse(values[f][w], fig.of(&sample))
					}
				}
			}
		}
		for f, fig := range figures {
			lines[fig.key] = append(lines[fig.key], fig.overStep(s, values[f]))
		}
	}
	return lines
}

// higher is max, except that any value beats an absent one.
func higher(a, b float64) float64 {
	if math.IsNaN(a) || b > a {
		return b
	}
	return a
}

func lower(a, b float64) float64 { return -higher(-a, -b) }

func peak(_ step, values []float64) float64 {
	highest := absent
	for _, v := range values {
		highest = higher(highest, v)
	}
	return highest
}

// mean weighs by time, since a phase's last window may be short.
func mean(s step, rates []float64) float64 {
	var events, span float64
	for i, window := range s {
		if length := float64(window.End - window.Start); !math.IsNaN(rates[i]) {
			events, span = events+rates[i]*length, span+length
		}
	}
	return events / span // absent if both are zero
}

func peakHeap(s step) float64 {
	highest := absent
	for _, window := range s {
		if window.Runtime != nil {
			highest = higher(highest, float64(window.Runtime.HeapBytes))
		}
	}
	return highest
}

// limits are the tightest bounds on a subscriber at some time. Each may be absent.
type limits struct{ age, staleness, queue float64 }

// addLimits adds a line for each limit, over the steps in which it binds the member.
func addLimits(lines map[string]series, r *report.Report, m scenario.Member, steps []step) {
	plans := map[string]scenario.Phase{}
	for _, plan := range r.Scenario.Phases {
		plans[plan.Name] = plan
	}
	var phaseStart report.Millis
	for i, s := range steps {
		if i > 0 && s[0].Phase != steps[i-1][0].Phase {
			phaseStart = s.start()
		}
		l := limits{absent, absent, absent}
		if plan, ok := plans[s[0].Phase]; ok {
			l.promise(r.Scenario.SLO, m.Role, plan.Role, (s.start() - phaseStart).Duration())
			l.expect(plan.Expect.For(m)[""])
		}
		l.expect(r.Scenario.Expect.For(m)[""])
		lines["ageLimit"] = append(lines["ageLimit"], l.age)
		lines["stalenessLimit"] = append(lines["stalenessLimit"], l.staleness)
		lines["queueLimit"] = append(lines["queueLimit"], l.queue)
	}
}

// promise applies the SLOs that hold at a time since the start of a phase.
func (l *limits) promise(slo scenario.SLO, health scenario.Health, phase scenario.Role, since time.Duration) {
	switch {
	case health != scenario.Slow:
		if phase != scenario.Warmup {
			l.age = objective(slo.HealthyAgeP99)
		}
	case phase == scenario.Controlled && (slo.Settle == nil || since >= *slo.Settle):
		l.age, l.staleness = objective(slo.ControlledAgeP99), objective(slo.ControlledStaleness)
	case phase == scenario.Recovery && slo.Recovery.Within > 0 && since >= slo.Recovery.Within:
		l.age, l.queue = objective(slo.Recovery.AgeP99), float64(slo.Recovery.Queue)
	}
}

// objective is absent for an SLO of zero, which has nothing to judge.
func objective(d time.Duration) float64 {
	if d == 0 {
		return absent
	}
	return float64(report.ToMillis(d))
}

func (l *limits) expect(e scenario.Limits) {
	if e.AgeP99 != nil {
		l.age = lower(l.age, float64(report.ToMillis(*e.AgeP99)))
	}
	if e.Staleness != nil {
		l.staleness = lower(l.staleness, float64(report.ToMillis(*e.Staleness)))
	}
	if e.QueueMax != nil {
		l.queue = lower(l.queue, float64(*e.QueueMax))
	}
}
