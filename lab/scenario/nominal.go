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
	handlings, upstream := s.longestHandlings(), make([]time.Duration, len(s.Classes))
	allowance := func(i int) time.Duration {
		sub, nominal, before := s.Subscribers[i], handlings[i], time.Duration(0)
		for c, class := range s.Classes {
			if upstream[c] > before && s.Receives(sub, class) {
				before = upstream[c]
			}
		}
		if sub.Batch != nil {
			nominal += sub.Batch.Wait + time.Duration(min(float64(sub.Batch.Size)*float64(sub.Batch.PerEvent), float64(input.MaxDuration)))
		}
		return min(before+patience*(nominal+s.crossing(sub)), input.MaxDuration)
	}
	order, _ := upstreamFirst(s.parents()) // none if there is a cycle, which Resolve refuses
	for _, c := range order {
		if producer := s.subscriberNamed(s.Classes[c].From); producer >= 0 {
			upstream[c] = allowance(producer) + patience*s.Classes[c].Delay
		}
	}
	allowances := make([]time.Duration, len(s.Subscribers))
	for i := range allowances {
		allowances[i] = allowance(i)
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
