package compare

import (
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// counterparts gives, for each name in from, the item in to that has it. Names that only one
// side has are taken for renamings, in order, so that a new name hides no change to what it names.
func counterparts[T any](from, to []T, name func(T) string) map[string]T {
	inFrom, found := list.Set(from, name), map[string]T{}
	renamed := list.Filter(to, func(item T) bool { return !inFrom[name(item)] })
	for _, item := range from {
		if i := slices.IndexFunc(to, func(other T) bool { return name(other) == name(item) }); i >= 0 {
			found[name(item)] = to[i]
		} else if len(renamed) > 0 {
			found[name(item)], renamed = renamed[0], renamed[1:]
		}
	}
	return found
}

func subscribersIn(to, from scenario.Scenario) map[string]scenario.Subscriber {
	return counterparts(from.Subscribers, to.Subscribers, func(sub scenario.Subscriber) string { return sub.Name })
}

func phasesIn(to, from scenario.Scenario) map[string]scenario.Phase {
	return counterparts(from.Phases, to.Phases, func(p scenario.Phase) string { return p.Name })
}

func classesIn(to, from scenario.Scenario) map[string]scenario.Class {
	return counterparts(from.Classes, to.Classes, func(c scenario.Class) string { return c.Name })
}
