package worker

import "time"

// roundTrips is how many tries an estimate has at one that nothing delayed.
const roundTrips = 16

// reading is a time by some process's clock, counted from 1970.
type reading time.Duration

// clock is the wall clock as it stood at one instant, carried on by the monotonic
// one, so that a step in the system's time during a run changes nothing.
type clock struct {
	since time.Time
	then  reading
}

func newClock(wrongBy time.Duration) clock {
	now := time.Now()
	return clock{now, reading(now.Add(wrongBy).UnixNano())}
}

func (c clock) at(t time.Time) reading   { return c.then + reading(t.Sub(c.since)) }
func (c clock) when(r reading) time.Time { return c.since.Add(time.Duration(r - c.then)) }
func (c clock) now() reading             { return c.at(time.Now()) }

// offset is how far another clock is ahead, give or take.
type offset struct{ ahead, uncertainty time.Duration }

// estimate takes the quickest of several round trips. The other clock was read at
// some moment of it, so the midpoint is wrong by half the trip at most, however
// unequal its two legs were.
func estimate(own func() reading, other func() (reading, error)) (best offset, err error) {
	for trip := range roundTrips {
		sent := own()
		theirs, err := other()
		if err != nil {
			return offset{}, err
		}
		if half := (own() - sent + 1) / 2; trip == 0 || time.Duration(half) < best.uncertainty {
			best = offset{ahead: time.Duration(theirs - (sent + half)), uncertainty: time.Duration(half)}
		}
	}
	return best, nil
}

// covering widens the uncertainty to take in a later estimate, and so the drift between.
func (o offset) covering(later offset) offset {
	o.uncertainty = max(o.uncertainty, (later.ahead-o.ahead).Abs()+later.uncertainty)
	return o
}
