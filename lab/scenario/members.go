package scenario

import (
	"slices"
	"strconv"
	"time"
)

// Member is one running subscriber: a declared one, or one of its copies. A
// subscriber whose own Members share its events is one Member here.
type Member struct {
	Subscriber        // its Name is NAME-1, NAME-2, ... when a Count was given
	Group      string // the declared name
	Index      int    // of the declaration in Scenario.Subscribers
}

// Members lists the subscribers with their copies expanded. The copies share
// the maps and sections of their declaration.
func (s Scenario) Members() []Member {
	n, _ := s.headcount()
	members := slices.Grow([]Member(nil), int(n))
	for i, sub := range s.Subscribers {
		for n := range max(1, sub.Count) {
			m := Member{Subscriber: sub, Group: sub.Name, Index: i}
			if sub.Count > 0 {
				m.Name += "-" + strconv.Itoa(n+1)
			}
			members = append(members, m)
		}
	}
	return members
}

// Length is how long the phases last together, without the final drain.
func (s Scenario) Length() time.Duration {
	var length time.Duration
	for _, p := range s.Phases {
		length += p.Duration
	}
	return length
}
