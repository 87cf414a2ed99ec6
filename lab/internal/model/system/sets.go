package system

import (
	"fmt"

	"github.com/pressurelab/pressurelab/lab/internal/model/schedule"
)

// Set is subscribers that can affect one another, in order.
type Set struct {
	Subscribers []int
	Tie         string // one thing that joins them, if there are several
}

// Sets divides a plan's subscribers. Only a blocked publisher can carry an effect from
// one set to another.
func Sets(plan *schedule.Plan) (sets []Set) {
	leaders, ties := make([]int, len(plan.Subscribers)), map[int]string{}
	find := func(i int) int {
		for ; leaders[i] != i; i = leaders[i] {
			leaders[i] = leaders[leaders[i]]
		}
		return i
	}
	first := map[string]int{} // by tie
	join := func(i int, tie string) {
		if other, known := first[tie]; !known {
			first[tie] = i
		} else if a, b := find(other), find(i); a != b {
			leaders[max(a, b)], ties[min(a, b)] = min(a, b), tie
		}
	}
	for i, sub := range plan.Subscribers {
		if leaders[i] = i; sub.Uses != "" {
			join(i, fmt.Sprintf("the resource %q", sub.Uses))
		}
		for c, class := range plan.Classes {
			switch received := plan.Receptions[i].Classes[c]; {
			case class.From == sub.Name || class.From != "" && received:
				join(i, fmt.Sprintf("the stage class %q", class.Name))
			case class.Resend != nil && received:
				join(i, fmt.Sprintf("the resends of %q", class.Name))
			}
		}
	}
	places := map[int]int{} // by leader
	for i := range plan.Subscribers {
		if find(i) == i {
			places[i], sets = len(sets), append(sets, Set{Tie: ties[i]})
		}
		set := &sets[places[find(i)]]
		set.Subscribers = append(set.Subscribers, i)
	}
	return sets
}
