package compare

import (
	"reflect"
	"slices"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// counterparts gives, for each name in from, the item in to that has it. Names that only one
// side has are taken for renamings, so that a new name hides no change to what it names:
// first those of items that are otherwise the same, and then the rest in order.
func counterparts[T any](from, to []T, name func(*T) *string) map[string]T {
	nameOf := func(item T) string { return *name(&item) }
	inFrom, inTo, found := list.Set(from, nameOf), list.Group(to, nameOf), map[string]T{}
	renamed := list.Filter(to, func(item T) bool { return !inFrom[nameOf(item)] })
	var changed []T
	for _, item := range from {
		isTwin := func(other T) bool { *name(&other) = nameOf(item); return reflect.DeepEqual(item, other) }
		if same := inTo[nameOf(item)]; same != nil {
			found[nameOf(item)] = same[0]
		} else if i := slices.IndexFunc(renamed, isTwin); i >= 0 {
			found[nameOf(item)] = renamed[i]
			renamed = slices.Delete(renamed, i, i+1)
		} else {
			changed = append(changed, item)
		}
	}
	for i := range min(len(changed), len(renamed)) {
		found[nameOf(changed[i])] = renamed[i]
	}
	return found
}

func subscribersIn(to, from scenario.Scenario) map[string]scenario.Subscriber {
	return counterparts(from.Subscribers, to.Subscribers, func(sub *scenario.Subscriber) *string { return &sub.Name })
}

func phasesIn(to, from scenario.Scenario) map[string]scenario.Phase {
	return counterparts(from.Phases, to.Phases, func(p *scenario.Phase) *string { return &p.Name })
}

func classesIn(to, from scenario.Scenario) map[string]scenario.Class {
	return counterparts(from.Classes, to.Classes, func(c *scenario.Class) *string { return &c.Name })
}
