package scale

import "math"

// Rollout is the pace of a rolling update.
type Rollout struct {
	Surge       int // members beyond those wanted
	Unavailable int // of those wanted, how many need not be ready
}

// NewRollout rounds a surge up and the unavailable down, as a Deployment does with percentages.
func NewRollout(surge, unavailable float64) Rollout {
	r := Rollout{int(math.Ceil(surge)), int(unavailable)}
	if r == (Rollout{}) {
		r.Unavailable = 1 // or it could never begin
	}
	return r
}

// Version counts the members of one version. Those told to stop no longer count,
// so more may be attached to a bus than a Rollout seems to allow.
type Version struct{ Present, Ready int }

// Next returns how many members of the new version to start, and how many of the old
// to stop, those that are not ready first.
func (r Rollout) Next(wanted int, old, next Version) (start, stop int) {
	start = max(0, min(wanted+r.Surge-old.Present-next.Present, wanted-next.Present))
	spare := old.Present + next.Ready - max(0, wanted-r.Unavailable)
	return start, min(max(0, spare), old.Present)
}
