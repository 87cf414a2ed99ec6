package html

import (
	"math"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// figure is one line of the timeline.
type figure struct {
	key      string
	of       func(*report.Sample) float64
	worse    func(a, b float64) float64 // of two subscribers
	overStep func(s step, values []float64) float64
}

var figures = []figure{
	{"arrivals", func(s *report.Sample) float64 { return s.ArrivalRate }, higher, mean},
	{"deliveries", func(s *report.Sample) float64 { return float64(s.Deliveries) }, higher, perSecond},
	{"completions", func(s *report.Sample) float64 { return s.CompletionRate }, lower, mean},
	{"queue", func(s *report.Sample) float64 { return float64(s.Queue) }, higher, peak},
	{"queuePeak", func(s *report.Sample) float64 { return float64(s.QueueMax) }, higher, peak},
	{"lag", func(s *report.Sample) float64 { return float64(s.Lag) }, higher, peak},
	{"predicted", predicted, higher, peak},
	{"members", func(s *report.Sample) float64 { return float64(s.Members) }, higher, peak},
	{"ready", func(s *report.Sample) float64 { return float64(s.MembersReady) }, lower, trough},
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

// addFigures adds a group's worst figures, step by step.
func (l lines) addFigures(r *report.Report, g group, steps []step) {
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
			l.add(fig.key, fig.overStep(s, values[f]))
		}
	}
	l.dropIdle(r, g)
}

// dropIdle removes the lines of what the group does not have, or the report did not measure.
func (l lines) dropIdle(r *report.Report, g group) {
	accounts, state := g.accounts(r), map[string]bool{}
	for _, class := range r.Scenario.Classes {
		state[class.Name] = class.Kind == scenario.State
	}
	most := peak(nil, l["members"])
	changed := most > 0 && trough(nil, l["ready"]) < most
	for key, wanted := range map[string]bool{
		"deliveries": slices.ContainsFunc(accounts, repeated),
		"staleness":  slices.ContainsFunc(accounts, func(a report.Account) bool { return state[a.Class] && a.Published > 0 }),
		"lag":        slices.ContainsFunc(g.members, func(m scenario.Copy) bool { return len(r.Total.Subscribers[m.Name].Partitions) > 1 }),
		"members":    changed,
		"ready":      changed,
		"queuePeak":  peak(nil, l["queuePeak"]) > 0,
	} {
		if !wanted {
			delete(l, key)
		}
	}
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

func trough(s step, values []float64) float64 {
	return -peak(s, list.Map(values, func(v float64) float64 { return -v }))
}

// mean weighs by time, since a phase's last window may be short.
func mean(s step, rates []float64) float64 {
	var events, span float64
	for i, window := range s {
		if length := float64(window.End - window.Start); length > 0 && !math.IsNaN(rates[i]) {
			events, span = events+rates[i]*length, span+length
		}
	}
	return events / span // absent if both are zero
}

func perSecond(s step, counts []float64) float64 {
	rates := make([]float64, len(counts))
	for i, window := range s {
		rates[i] = counts[i] / seconds(window.End-window.Start)
	}
	return mean(s, rates)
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
