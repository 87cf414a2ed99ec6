package scale

import (
	"math"
	"slices"
	"time"
)

// Behavior limits how soon and how fast the members change.
type Behavior struct{ Up, Down Rules }

// Rules are those of one direction.
type Rules struct {
	Window    time.Duration // every proposal of this long must call for the change
	Tolerance float64       // how far from its target the backlog may be and change nothing
	Policies  []Policy      // with none, the members never change in this direction
	Smallest  bool          // the policy that allows least holds, not the one that allows most
}

// Policy allows a change of so many members, or so many percent, in each period.
type Policy struct {
	Value   int
	Percent bool
	Period  time.Duration
}

// DefaultTolerance is that of both directions.
const DefaultTolerance = 0.1

// DefaultBehavior has what Kubernetes puts in the fields that a behavior leaves out.
func DefaultBehavior() Behavior {
	const period = 15 * time.Second
	return Behavior{
		Up:   Rules{Tolerance: DefaultTolerance, Policies: []Policy{{4, false, period}, {100, true, period}}},
		Down: Rules{Tolerance: DefaultTolerance, Policies: []Policy{{100, true, period}}, Window: DefaultDownWindow},
	}
}

func (b *Behavior) longestPeriod() (longest time.Duration) {
	for _, p := range slices.Concat(b.Up.Policies, b.Down.Policies) {
		longest = max(longest, p.Period)
	}
	return longest
}

type direction int

const (
	up   direction = 1
	down direction = -1
)

// allows returns by how many members the count may now move in a direction.
func (r Rules) allows(now time.Duration, current int, towards direction, changes []moment) (allowed int) {
	for i, p := range r.Policies {
		before := current
		for _, change := range since(changes, now-p.Period) {
			before -= change.members
		}
		room := int(towards) * (p.limit(before, towards) - current)
		if i == 0 || (room < allowed) == r.Smallest {
			allowed = room
		}
	}
	return max(0, allowed)
}

// limit is the furthest that a period which began with so many members may go. It
// rounds as Kubernetes does, in floating point, so 10% more than 100 is 111.
func (p Policy) limit(before int, towards direction) int {
	switch share := float64(p.Value) / 100; {
	case !p.Percent:
		return before + int(towards)*p.Value
	case towards == up:
		return int(math.Ceil(float64(before) * (1 + share)))
	default:
		return int(float64(before) * (1 - share))
	}
}
