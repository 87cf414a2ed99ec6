// Package scale holds Kubernetes' rules for how many members there should be: the
// horizontal pod autoscaler as KEDA sets it up, and a Deployment's rolling update.
// It reads no clock.
package scale

import (
	"cmp"
	"math"
	"sort"
	"time"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

// Count is of some members that are asked for and not told to stop.
type Count struct{ Present, Ready int }

// Status is what an autoscaler sees.
type Status struct {
	Backlog int64
	Wanted  int // as it last decided
	Count       // a deploy's surge included
}

// Autoscaler remembers its recent proposals, and its changes.
type Autoscaler struct {
	cfg        scenario.Autoscale
	partitions int64
	up, down   direction

	proposals, changes []moment
	lastActive         time.Duration
}

type moment struct {
	at      time.Duration
	members int
}

// New takes resolved settings, the partitions of a log or zero, and the members at time zero.
func New(cfg scenario.Autoscale, partitions, members int) *Autoscaler {
	a := &Autoscaler{cfg: cfg, partitions: int64(partitions), proposals: []moment{{0, members}}}
	a.up, a.down = directions(*cmp.Or(cfg.Behavior, &scenario.Behavior{}))
	return a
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
	if wanted != s.Wanted {
		a.changes = append(a.changes, moment{now, wanted - s.Wanted})
	}
	return wanted
}

// Poll is one period of KEDA itself, which only wakes and parks. It is for a min of zero.
func (a *Autoscaler) Poll(now time.Duration, s Status) int {
	if s.Backlog > int64(a.cfg.Activation) {
		a.lastActive = now
		return max(1, s.Wanted)
	}
	if now-a.lastActive >= *a.cfg.CooldownPeriod {
		return 0
	}
	return s.Wanted
}

func (a *Autoscaler) clamp(members int) int { return min(max(members, *a.cfg.Min, 1), a.cfg.Max) }

// propose says how many members the backlog calls for.
func (a *Autoscaler) propose(s Status) int {
	backlog, target := s.Backlog, int64(a.cfg.BacklogPerMember+a.cfg.Backlog)
	if !a.cfg.AllowIdle && a.partitions > 0 && backlog/target > a.partitions { // as KEDA's Kafka scaler does
		backlog = a.partitions * target
	}
	ratio := float64(backlog) / float64(target)
	proposal, current := ratio*float64(s.Ready), s.Wanted
	if a.cfg.BacklogPerMember > 0 {
		proposal, current, ratio = ratio, s.Present, ratio/float64(s.Present)
	}
	if 1-a.down.tolerance <= ratio && ratio <= 1+a.up.tolerance {
		return current
	}
	return int(min(math.Ceil(proposal), math.MaxInt32))
}

// follow moves towards a proposal as far as the recent past allows.
func (a *Autoscaler) follow(now time.Duration, current, proposal int) int {
	lowest, _ := extremes(since(a.proposals, now-a.up.window), proposal)
	_, highest := extremes(since(a.proposals, now-a.down.window), proposal)
	a.remember(now, proposal)
	switch {
	case a.cfg.Behavior == nil: // which is not the same as giving the defaults: Kubernetes then follows an older rule
		return min(highest, max(2*current, 4))
	case lowest > current:
		return current + min(lowest-current, a.up.allows(now, current, a.changes))
	case highest < current:
		return current - min(current-highest, a.down.allows(now, current, a.changes))
	}
	return current
}

// remember keeps only the last of a run of equal proposals, which outlives the others.
func (a *Autoscaler) remember(now time.Duration, proposal int) {
	kept := since(a.proposals, now-max(a.up.window, a.down.window))
	if last := len(kept) - 1; last >= 0 && kept[last].members == proposal {
		kept = kept[:last]
	}
	a.proposals = append(kept, moment{now, proposal})
}

// since returns the moments after a time, and not one exactly at it.
func since(moments []moment, from time.Duration) []moment {
	return moments[sort.Search(len(moments), func(i int) bool { return moments[i].at > from }):]
}

func extremes(moments []moment, also int) (lowest, highest int) {
	lowest, highest = also, also
	for _, m := range moments {
		lowest, highest = min(lowest, m.members), max(highest, m.members)
	}
	return lowest, highest
}
