package scenario

import (
	"slices"
	"strconv"
	"time"

	"github.com/pressurelab/pressurelab/lab/internal/list"
)

// Copy is a subscriber as a run has it and a report names it. One with a Count
// has that many copies, each of which gets every event. Any other has one,
// however many members share its events.
type Copy struct {
	Subscriber        // its Name is NAME-1, NAME-2, ... when a Count was given
	Group      string // the declared name
	Index      int    // of the declaration in Scenario.Subscribers
}

// Members lists the scenario's subscribers, with one entry for each copy. They share the
// maps and sections of their declaration.
func (s Scenario) Members() []Copy {
	n, _ := s.headcount()
	copies := slices.Grow([]Copy(nil), int(n))
	for i, sub := range s.Subscribers {
		for n := range max(1, sub.Count) {
			c := Copy{Subscriber: sub, Group: sub.Name, Index: i}
			if sub.Count > 0 {
				c.Name += "-" + strconv.Itoa(n+1)
			}
			copies = append(copies, c)
		}
	}
	return copies
}

// Length is how long the phases last together, without the final drain.
func (s Scenario) Length() time.Duration {
	return list.Sum(s.Phases, func(p Phase) time.Duration { return p.Duration })
}
