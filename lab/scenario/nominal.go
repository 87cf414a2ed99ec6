package scenario

import (
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// p99OverMean is the 99th percentile of each distribution, as a multiple of its mean.
var p99OverMean = map[Distribution]float64{Exponential: 4.605, Lognormal: 6.211}

// patience is how many times its nominal time an event may take before a default calls it late.
const patience = 3

// Allowances returns, for each of Subscribers, the age that no default holds against it.
// It follows from the nominal time: what the scenario itself gives one event, with no queue.
func (s Scenario) Allowances() []time.Duration {
	own := s.longestHandlings()
	producers := make([]int, len(s.Classes))
	for i, class := range s.Classes {
		producers[i] = -1
		if class.From != "" {
			producers[i] = s.subscriberNamed(class.From)
		}
	}
	allowances, known := make([]time.Duration, len(own)), make([]bool, len(own))
	var find func(subscriber int) time.Duration
	find = func(i int) time.Duration {
		if i < 0 {
			return 0
		}
		if !known[i] {
			known[i] = true // so that a cycle, which Resolve refuses, ends here
			sub, before := s.Subscribers[i], time.Duration(0)
			for c, class := range s.Classes {
				if class.From != "" && s.Receives(sub, class) {
					before = max(before, find(producers[c])+patience*class.Delay)
				}
			}
			nominal := own[i]
			if sub.Batch != nil {
				nominal += sub.Batch.Wait + time.Duration(min(float64(sub.Batch.Size)*float64(sub.Batch.PerEvent), float64(input.MaxDuration)))
			}
			if sub.Link != nil {
				nominal += sub.Link.Delay + s.longestCrossing(sub)
			}
			allowances[i] = min(before+patience*nominal, input.MaxDuration)
		}
		return allowances[i]
	}
	for i := range allowances {
		find(i)
	}
	return allowances
}

// longestHandlings returns each subscriber's service time at its p99, for its slowest class and phase.
func (s Scenario) longestHandlings() []time.Duration {
	longest, f := make([]time.Duration, len(s.Subscribers)), s.finder()
	note := func(settings Scenario) {
		for i, sub := range settings.Subscribers {
			longest[i] = max(longest[i], sub.serviceP99())
		}
	}
	note(s)
	for _, p := range s.Phases {
		if len(p.Set) > 0 {
			note(s.during(f, p.Set, func(string, error) {}))
		}
	}
	return longest
}

func (s Subscriber) serviceP99() time.Duration {
	mean := s.Service
	for _, service := range s.ServiceOf {
		mean = max(mean, service)
	}
	p99 := time.Duration(math.Round(float64(mean) * max(1, p99OverMean[s.ServiceDist])))
	if measured := s.MeasuredService(); measured != nil {
		p99 = max(p99, measured.At(0.99))
	}
	return p99
}
