package scale

import (
	"cmp"
	"math"
	"time"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// direction is how soon and how fast the members may grow, or shrink.
type direction struct {
	sign      int
	window    time.Duration // every proposal of this long must call for the change
	tolerance float64       // how far from its target the backlog may be and change nothing
	policies  []scenario.ScalingPolicy
	choice    scenario.SelectPolicy
}

// directions fills in what a behavior leaves out, as Kubernetes does.
func directions(b scenario.Behavior) (up, down direction) {
	fourPods := scenario.ScalingPolicy{Type: scenario.Pods, Value: 4, PeriodSeconds: 15}
	all := scenario.ScalingPolicy{Type: scenario.Percent, Value: 100, PeriodSeconds: 15}
	fill := func(sign int, given scenario.ScalingRules, window int, policies ...scenario.ScalingPolicy) direction {
		if len(given.Policies) > 0 {
			policies = given.Policies
		}
		return direction{sign, seconds(*cmp.Or(given.StabilizationWindowSeconds, &window)), *cmp.Or(given.Tolerance, new(0.1)), policies, given.SelectPolicy}
	}
	return fill(+1, b.ScaleUp, 0, fourPods, all), fill(-1, b.ScaleDown, 300, all)
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

// allows returns by how many members the count may now move.
func (d direction) allows(now time.Duration, current int, changes []moment) (allowed int) {
	if d.choice == scenario.SelectDisabled {
		return 0
	}
	for i, p := range d.policies {
		before := current
		for _, change := range since(changes, now-seconds(p.PeriodSeconds)) {
			before -= change.members
		}
		room := d.sign * (d.limit(p, before) - current)
		if i == 0 || (room < allowed) == (d.choice == scenario.SelectMin) {
			allowed = room
		}
	}
	return max(0, allowed)
}

// limit is the furthest that a period which began with so many members may go. It
// rounds as Kubernetes does, in floating point, so 10% more than 100 is 111.
func (d direction) limit(p scenario.ScalingPolicy, before int) int {
	switch share := float64(p.Value) / 100; {
	case p.Type != scenario.Percent:
		return before + d.sign*p.Value
	case d.sign > 0:
		return int(math.Ceil(float64(before) * (1 + share)))
	default:
		return int(float64(before) * (1 - share))
	}
}
