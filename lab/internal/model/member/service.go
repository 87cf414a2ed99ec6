package member

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
	"github.com/pressurelab/pressurelab/lab/internal/model/timeline"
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
	service := &service{dist: declared.ServiceDist, measured: declared.MeasuredService()}
	for _, class := range plan.Classes {
		mean, own := declared.ServiceOf[class.Name]
		if !own && service.measured != nil {
			mean = asMeasured
		} else if !own {
			mean = declared.Service
		}
		service.means = append(service.means, mean)
	}
	if service.longest = slices.Max(service.means); service.measured != nil {
		service.longest = max(service.longest, service.measured.At(1))
	}
	if b := declared.Batch; b != nil {
		service.perEvent = b.PerEvent
		service.longest += service.forEvents(b.Size)
	}
	return Settings{Workers: declared.Workers, Service: service, Fail: declared.Fail}
}

// ServiceTime is how long handlings take when no handler of a user's does them.
type ServiceTime interface {
	Draw(batch []schedule.Message, random *rand.Rand) time.Duration

	// Declared returns the time that the scenario gives the slowest handling. A user's handler is held to it.
	Declared() time.Duration
}

// service draws times as the scenario gives them. A batch of several classes has that of the slowest.
type service struct {
	means    []time.Duration // by class
	dist     scenario.Distribution
	measured scenario.Quantiles
	strata   strata
	perEvent time.Duration
	longest  time.Duration
}

const (
	// asMeasured stands for the mean of a class whose times are the measured ones.
	asMeasured time.Duration = -1

	// longestHandling outlasts any run, and leaves room to add to it.
	longestHandling = timeline.Never / 8
)

func (s *service) Declared() time.Duration { return s.longest }

func (s *service) Draw(batch []schedule.Message, random *rand.Rand) time.Duration {
	var took time.Duration
	measured := false
	for i := range batch {
		mean := s.means[batch[i].Class]
		took, measured = max(took, mean), measured || mean == asMeasured
	}
	switch {
	case took == 0:
	case s.dist == scenario.Exponential:
		took = time.Duration(float64(took) * random.ExpFloat64())
	case s.dist == scenario.Lognormal:
		took = time.Duration(float64(took) * math.Exp(random.NormFloat64()-0.5))
	}
	if measured {
		took = max(took, s.measured.At(s.strata.draw(random)))
	}
	if s.perEvent > 0 {
		took += s.forEvents(len(batch))
	}
	return took
}

func (s *service) forEvents(n int) time.Duration {
	return time.Duration(min(float64(n)*float64(s.perEvent), float64(longestHandling)))
}

// strata draws shares as cards are dealt: in a random order, but once from each equal part
// before any part comes again. Free draws would miss a p99 by several percent in 100,000.
type strata struct {
	deck []uint16
	left int
}

func (s *strata) draw(random *rand.Rand) float64 {
	const parts = 5000
	for len(s.deck) < parts {
		s.deck = append(s.deck, uint16(len(s.deck)))
	}
	s.left = cmp.Or(s.left, parts) - 1
	i := random.IntN(s.left + 1)
	s.deck[i], s.deck[s.left] = s.deck[s.left], s.deck[i]
	return (float64(s.deck[s.left]) + random.Float64()) / parts
}
