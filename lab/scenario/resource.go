package scenario

import (
	"maps"
	"slices"
	"strconv"

	"github.com/pressurelab/pressurelab/lab/internal/input"
)

// Resource is something downstream that handlers share, first come, first served.
// It has Slots, a Rate or both.
type Resource struct {
	Name     string          `yaml:"name" required:""`
	Slots    int             `yaml:"slots,omitempty" as:"positive"`
	Slowdown map[int]float64 `yaml:"slowdown,omitempty" as:"factor"` // of a handling, by the slots held when it takes its own
	Rate     float64         `yaml:"rate,omitempty" as:"limit"`      // calls a second, with a burst of one second's worth
	WhenFull Excess          `yaml:"when_full,omitempty"`            // zero is ExcessWaits
}

// Excess is what becomes of a call for which a resource has no room.
type Excess string

const (
	ExcessWaits Excess = "wait"
	ExcessFails Excess = "fail" // at once
)

func (c *checker) resource(at place, r Resource) {
	c.Refuse(r.Slots == 0 && r.Rate == 0 && c.Trusts("rate"), at.At("slots"), "is missing; say how many handlings may use it at once, or give it a rate")
	c.atMost(at.At("slots"), "slots", float64(r.Slots), maxWorkers, "use fewer")
	c.rateLimit(at.At("rate"), r.Rate)
	c.atMost(at.At("slowdown"), "points", float64(len(r.Slowdown)), maxSlowdowns, "use fewer, since a straight line joins them")
	for _, held := range slices.Sorted(maps.Keys(r.Slowdown)) {
		at := at.At("slowdown", strconv.Itoa(held))
		c.Refuse(held < 1, at, "counts the slots held, the handling's own included; start from 1")
		c.atMost(at, "times as long", r.Slowdown[held], maxSlowdown, "use a smaller factor")
	}
}

// rateLimit refuses a rate so low that the time between two calls is no duration.
func (c *checker) rateLimit(at place, perSecond float64) {
	c.Refuse(perSecond > 0 && perSecond < 1/input.MaxDuration.Seconds(), at, "allows less than one in %s; raise it", input.FormatDuration(input.MaxDuration))
}
