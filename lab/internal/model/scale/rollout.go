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

// Next returns how many members of the new version to start, and how many of the old
// to stop, those that are not ready first. Members told to stop no longer count, so more
// may be attached to a bus than a Rollout seems to allow.
func (r Rollout) Next(wanted, old int, next Count) (start, stop int) {
	start = max(0, min(wanted+r.Surge-old-next.Present, wanted-next.Present))
	spare := old + next.Ready - max(0, wanted-r.Unavailable)
	return start, min(max(0, spare), old)
}
