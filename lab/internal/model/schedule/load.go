package schedule

import (
	"math"
	"math/rand/v2"
	"sort"
	"time"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// load is the shape of a phase's rate, as the events expected by each second and
// the inverse of that. Even and Poisson arrivals differ only in how they step
// along the first axis.
//
// The float64 conversions below forbid fused multiply-add, which some processors
// have and which would change the last digit.
type load interface {
	eventsBy(seconds float64) float64
	secondsTo(events float64) float64
}

func loadOf(phase scenario.Phase) load {
	switch {
	case len(phase.Recorded) > 0:
		return recorded(phase.Recorded)
	case len(phase.Series) > 0:
		return staircaseOf(phase)
	case phase.RampTo != nil:
		return ramp{from: phase.Rate, slope: (*phase.RampTo - phase.Rate) / phase.Duration.Seconds()}
	case phase.Oscillate != nil:
		return square{high: phase.Rate, low: phase.Oscillate.Low, half: phase.Oscillate.Period.Seconds() / 2}
	}
	return steady(phase.Rate)
}

type steady float64

func (rate steady) eventsBy(seconds float64) float64 { return float64(rate) * seconds }
func (rate steady) secondsTo(events float64) float64 { return events / float64(rate) }

type ramp struct{ from, slope float64 }

func (r ramp) eventsBy(seconds float64) float64 {
	return (r.from + float64(r.slope*seconds/2)) * seconds
}

func (r ramp) secondsTo(events float64) float64 {
	if events == 0 {
		return 0
	}
	rateThen := math.Sqrt(max(0, float64(r.from*r.from)+float64(2*r.slope*events)))
	return 2 * events / (r.from + rateThen)
}

type square struct{ high, low, half float64 }

func (s square) eventsBy(seconds float64) float64 {
	periods := math.Floor(seconds / (2 * s.half))
	into := seconds - float64(periods*2*s.half)
	return float64(periods*(s.high+s.low)*s.half) + float64(s.high*min(into, s.half)) + float64(s.low*max(0, into-s.half))
}

func (s square) secondsTo(events float64) float64 {
	perPeriod, inHigh := (s.high+s.low)*s.half, float64(s.high*s.half)
	periods := math.Floor(events / perPeriod)
	start, rest := float64(periods*2*s.half), max(0, events-float64(periods*perPeriod))
	if rest < inHigh || s.low == 0 {
		return start + rest/s.high
	}
	return start + s.half + (rest-inHigh)/s.low
}

// A staircase is a series of steady rates.
type staircase []stair

type stair struct {
	start, before float64 // in seconds, and the events until then
	rate          steady
}

func staircaseOf(phase scenario.Phase) staircase {
	stairs := staircase{{}} // nothing arrives before the first step
	for _, step := range phase.Series {
		start := step.At.Seconds()
		stairs = append(stairs, stair{start, stairs[len(stairs)-1].eventsBy(start), steady(step.Rate * phase.Scale)})
	}
	return stairs
}

func (s stair) eventsBy(seconds float64) float64 {
	return s.before + float64(s.rate.eventsBy(seconds-s.start))
}

func (s staircase) eventsBy(seconds float64) float64 {
	return s[sort.Search(len(s), func(i int) bool { return s[i].start > seconds })-1].eventsBy(seconds)
}

func (s staircase) secondsTo(events float64) float64 {
	// With the margin, an event that a rounding error leaves at the end of one stair
	// starts the next that has a rate, even if a long pause lies between.
	on := s[sort.Search(len(s), func(i int) bool { return s[i].before > events+margin })-1]
	if on.rate == 0 {
		return on.start
	}
	return on.start + on.rate.secondsTo(max(0, events-on.before))
}

type recorded []scenario.Arrival

func (r recorded) eventsBy(seconds float64) float64 {
	return float64(sort.Search(len(r), func(i int) bool { return r[i].At.Seconds() >= seconds }))
}

func (r recorded) secondsTo(events float64) float64 { return r[int(events)].At.Seconds() }

// arrivals yields the due times of one phase: its burst, and then its load.
type arrivals struct {
	phase    *Phase
	burst    int
	position float64
	limit    float64
	poisson  *rand.Rand // nil for even spacing
}

// margin keeps 0.1 s at 30/s from rounding up to four events.
const margin = 1e-6

func (p *Plan) arrivals(index int, phase *Phase) *arrivals {
	a := &arrivals{phase: phase, burst: phase.Burst, limit: phase.load.eventsBy(phase.Duration.Seconds()) - margin}
	if len(phase.Recorded) > 0 {
		a.limit = float64(len(phase.Recorded))
	} else if phase.Arrivals == scenario.Poisson {
		a.poisson = p.Random(forArrivals, index)
		a.position = a.poisson.ExpFloat64()
	}
	return a
}

func (a *arrivals) next() (time.Duration, bool) {
	if a.burst > 0 {
		a.burst--
		return a.phase.Start, true
	}
	if a.position >= a.limit {
		return 0, false
	}
	offset := time.Duration(math.Round(a.phase.load.secondsTo(a.position) * float64(time.Second)))
	if a.poisson != nil {
		a.position += a.poisson.ExpFloat64()
	} else {
		a.position++
	}
	return min(a.phase.Start+offset, a.phase.End-1), true
}

// count uses the arrivals up.
func (a *arrivals) count() uint32 {
	if a.poisson == nil {
		return uint32(a.burst) + uint32(math.Ceil(max(0, a.limit)))
	}
	n := uint32(a.burst)
	for ; a.position < a.limit; n++ {
		a.position += a.poisson.ExpFloat64()
	}
	return n
}
