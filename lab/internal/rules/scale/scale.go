// Package scale holds Kubernetes' rules for how many members there should be: the
// horizontal pod autoscaler as KEDA sets it up, and a Deployment's rolling update.
// It reads no clock.
package scale

import (
	"math"
	"slices"
	"time"
)

// Config is an autoscaler's settings.
type Config struct {
	Min, Max int // with a Min of zero, Poll parks and wakes the members

	// Target is the backlog that one member should have or, with InAll, all together.
	Target int
	InAll  bool

	// Partitions, if not zero, caps the backlog at what that many members would have,
	// as KEDA's Kafka scaler does.
	Partitions int

	// Behavior is nil if none was given. That is not the same as giving the defaults:
	// Kubernetes then follows an older rule.
	Behavior *Behavior

	Activation int           // the largest backlog that counts as none
	Cooldown   time.Duration // with none, before the members are parked
}

// Status is what an autoscaler sees.
type Status struct {
	Backlog int64
	Wanted  int // as it last decided
	Present int // asked for and not told to stop, a deploy's surge included
	Ready   int // of those
}

// Autoscaler remembers its recent proposals and changes.
type Autoscaler struct {
	cfg        Config
	proposals  []moment
	changes    []moment
	lastActive time.Duration
}

type moment struct {
	at      time.Duration
	members int
}

// DefaultDownWindow is how long a proposal holds the members up, unless a Behavior says otherwise.
const DefaultDownWindow = 5 * time.Minute

// New returns an autoscaler that finds so many members at time zero.
func New(cfg Config, members int) *Autoscaler {
	return &Autoscaler{cfg: cfg, proposals: []moment{{0, members}}}
}

// Decide is one period of the autoscaler. It returns how many members are wanted.
func (a *Autoscaler) Decide(now time.Duration, s Status) int {
	if s.Wanted == 0 {
		return 0 // only Poll wakes them
	}
	wanted := a.clamp(s.Wanted)
	if wanted == s.Wanted {
		wanted = a.clamp(a.follow(now, s.Wanted, a.propose(s)))
	}
	if b := a.cfg.Behavior; b != nil && wanted != s.Wanted {
		a.changes = append(since(a.changes, now-b.longestPeriod()), moment{now, wanted - s.Wanted})
	}
	return wanted
}

// Poll is one period of KEDA itself, which only wakes and parks.
func (a *Autoscaler) Poll(now time.Duration, s Status) int {
	if s.Backlog > int64(a.cfg.Activation) {
		a.lastActive = now
		return max(1, s.Wanted)
	}
	if a.cfg.Min == 0 && now-a.lastActive >= a.cfg.Cooldown {
		return 0
	}
	return s.Wanted
}

func (a *Autoscaler) clamp(members int) int { return min(max(members, a.cfg.Min, 1), a.cfg.Max) }

// propose says how many members the backlog calls for.
func (a *Autoscaler) propose(s Status) int {
	backlog, target := s.Backlog, int64(a.cfg.Target)
	if partitions := int64(a.cfg.Partitions); partitions > 0 && backlog/target > partitions {
		backlog = partitions * target
	}
	ratio := float64(backlog) / float64(target)
	proposal, current := ratio*float64(s.Ready), s.Wanted
	if !a.cfg.InAll {
		proposal, current, ratio = ratio, s.Present, ratio/float64(s.Present)
	}
	down, up := DefaultTolerance, DefaultTolerance
	if b := a.cfg.Behavior; b != nil {
		down, up = b.Down.Tolerance, b.Up.Tolerance
	}
	if 1-down <= ratio && ratio <= 1+up {
		return current
	}
	return int(min(math.Ceil(proposal), math.MaxInt32))
}

// follow moves towards a proposal as far as the recent past allows.
func (a *Autoscaler) follow(now time.Duration, current, proposal int) int {
	b := a.cfg.Behavior
	if b == nil {
		a.remember(now, proposal, DefaultDownWindow)
		_, highest := extremes(a.proposals, proposal)
		return min(highest, max(2*current, 4))
	}
	lowest, _ := extremes(since(a.proposals, now-b.Up.Window), proposal)
	_, highest := extremes(since(a.proposals, now-b.Down.Window), proposal)
	a.remember(now, proposal, max(b.Up.Window, b.Down.Window))
	switch {
	case lowest > current:
		return current + min(lowest-current, b.Up.allows(now, current, up, a.changes))
	case highest < current:
		return current - min(current-highest, b.Down.allows(now, current, down, a.changes))
	}
	return current
}

// remember keeps only the last of a run of equal proposals, which outlives the others.
func (a *Autoscaler) remember(now time.Duration, proposal int, window time.Duration) {
	kept := since(a.proposals, now-window)
	if last := len(kept) - 1; last >= 0 && kept[last].members == proposal {
		kept = kept[:last]
	}
	a.proposals = append(kept, moment{now, proposal})
}

// since returns the moments after a time, and not one exactly at it.
func since(moments []moment, from time.Duration) []moment {
	first, _ := slices.BinarySearchFunc(moments, from, func(m moment, from time.Duration) int {
		if m.at <= from {
			return -1
		}
		return 1
	})
	return moments[first:]
}

func extremes(moments []moment, also int) (lowest, highest int) {
	lowest, highest = also, also
	for _, m := range moments {
		lowest, highest = min(lowest, m.members), max(highest, m.members)
	}
	return lowest, highest
}
