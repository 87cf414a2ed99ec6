package member

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Settings are what a phase decides about a subscriber's members.
type Settings struct {
	Workers int
	Service ServiceTime
	Fail    float64
}

// SettingsOf returns a subscriber's in a phase.
func SettingsOf(plan *schedule.Plan, subscriber, phase int) Settings {
	declared := &plan.Phases[phase].Settings.Subscribers[plan.Subscribers[subscriber].Index]
	service := &meanService{dist: declared.ServiceDist}
	for _, class := range plan.Classes {
		mean, own := declared.ServiceOf[class.Name]
		if !own {
			mean = declared.Service
		}
		service.means = append(service.means, mean)
	}
	service.longest = slices.Max(service.means)
	return Settings{Workers: declared.Workers, Service: service, Fail: declared.Fail}
}

// ServiceTime is how long handlings take when no handler of a user's does them.
type ServiceTime interface {
	Draw(batch []schedule.Message, random *rand.Rand) time.Duration

	// Declared returns the time that the scenario gives the slowest handling. A user's handler is held to it.
	Declared() time.Duration
}

// meanService spreads times about a mean. A batch of several classes has that of the slowest.
type meanService struct {
	means   []time.Duration // by class
	longest time.Duration
	dist    scenario.Distribution
}

func (s *meanService) Declared() time.Duration { return s.longest }

func (s *meanService) Draw(batch []schedule.Message, random *rand.Rand) (mean time.Duration) {
	for _, m := range batch {
		mean = max(mean, s.means[m.Class])
	}
	switch {
	case mean == 0:
	case s.dist == scenario.Exponential:
		return time.Duration(float64(mean) * random.ExpFloat64())
	case s.dist == scenario.Lognormal:
		return time.Duration(float64(mean) * math.Exp(random.NormFloat64()-0.5))
	}
	return mean
}
