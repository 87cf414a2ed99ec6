package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pressurelab/pressurelab/lab/internal/list"
	"github.com/pressurelab/pressurelab/lab/report/internal/layout"
	"github.com/pressurelab/pressurelab/lab/scenario"
)

// steadySamples is how many samples a 99th percentile needs to be repeatable.
const steadySamples = 1000

// warnings are what a reader should know even when every check passed. Each
// kind is given once, however many subscribers it concerns.
func (v *view) warnings() (warnings []string) {
	warn := func(format string, rows []Account, unit string, count func(Account) int64) {
		if rows = list.Filter(rows, func(a Account) bool { return count(a) > 0 }); len(rows) > 0 {
			who := layout.Some(list.Map(rows, func(a Account) string { return a.row().String() }), few, ", ")
			warnings = append(warnings, who+": "+fmt.Sprintf(format, counted(list.Sum(rows, count), unit)))
		}
	}
	commands, tolerated := v.rowsOf(scenario.Command), v.tolerated()
	warn("%s failed", commands, "commands", func(a Account) int64 { return a.Failed })
	warn("%s rejected", commands, "commands", func(a Account) int64 { return a.Rejected })
	warn("%s accepted in memory only, where a crash loses them; {use: durable, always: true} stores every one",
		commands, "commands", func(a Account) int64 { return a.MemoryOnly })
	warn("%s rejected", list.Filter(v.Conservation, func(a Account) bool { return v.kinds[a.Class] != scenario.Command }),
		"events", func(a Account) int64 { return a.Rejected })
	warn("%s dropped", v.Conservation, "events", func(a Account) int64 { return a.Dropped })
	warn("%s lost in silence, which the scenario tolerates", v.Conservation, "events", func(a Account) int64 { return tolerated[a.row()] })
	warn("%s that no redelivery explains", list.Filter(v.Conservation, func(a Account) bool { return a.Duplicates > 0 && v.forbidsRepeats(v.member(a.Subscriber), a.Class) }),
		"duplicates", func(a Account) int64 { return a.Duplicates - a.Redeliveries })
	warn("%s of state under order: none, so final_state shows that each key's last value took effect, and not that it did so last",
		list.Filter(v.rowsOf(scenario.State), func(a Account) bool { return v.Scenario.ToleratesDisorder(v.member(a.Subscriber).Subscriber) }),
		"events", func(a Account) int64 { return a.Completed })
	warnings = slices.Concat(warnings, v.busWarnings(), v.programWarnings())

	if v.Ending.Reason == DrainExpired {
		pending := list.Sum(v.Conservation, func(a Account) int64 { return a.Pending })
		warnings = append(warnings, fmt.Sprintf("the drain ran out at %s with %s pending; a longer drain lets the rest finish", instant(v.Ending.At), counted(pending, "events")))
	}
	if v.Total.Published == 0 {
		warnings = append(warnings, "nothing was published, so nothing was proved")
	}
	if off := list.Filter(v.Declared, func(d Declaration) bool { return d.ByID+d.ByCount != d.Observed }); len(off) > 0 {
		warnings = append(warnings, names(list.Map(off, func(d Declaration) string { return d.Subscriber }))+": the bus did not declare what it withheld, or declared another number")
	}
	// Each subscriber counts the same ones.
	if foreign := list.Max(v.members, func(m scenario.Copy) int64 { return v.Total.Subscribers[m.Name].Foreign }); foreign > 0 {
		warnings = append(warnings, "the topic also carried "+counted(foreign, "messages")+" that this run did not publish")
	}
	if errors := list.Sum(v.members, func(m scenario.Copy) int64 { return v.Total.Subscribers[m.Name].StoreErrors }); errors > 0 {
		warnings = append(warnings, "the store returned "+counted(errors, "errors")+", so it could not be written or checked throughout; see the incidents")
	}
	if thin := v.thinPercentiles(); thin != "" && v.Scenario.Report != scenario.Brief {
		warnings = append(warnings, thin)
	}
	return warnings
}

// manySenders is more calls of Deliver than a bus with a fixed pool would have waiting.
const manySenders = 100

// busWarnings say where a run has not tested a user's bus as its author may think.
func (v *view) busWarnings() (warnings []string) {
	if !v.outsideBus() {
		return nil
	}
	if m, ok := list.Find(v.members, func(m scenario.Copy) bool { return v.Total.Subscribers[m.Name].SendersMax >= manySenders }); ok {
		warnings = append(warnings, fmt.Sprintf("%s waited in Deliver for %s at once: the bus's goroutines grow with the backlog",
			counted(v.Total.Subscribers[m.Name].SendersMax, "goroutines"), layout.Name(m.Name)))
	}
	if m, ok := list.Find(v.members, func(m scenario.Copy) bool {
		return m.HasMailbox() && m.Consume == nil && v.Total.Subscribers[m.Name].QueueMax >= manySenders && v.Total.Subscribers[m.Name].HeldSenders == 0
	}); ok {
		var settings []string
		for field, has := range map[string]bool{
			"policy": len(m.Policy) > 0, "controller": m.Controller != nil, "buffer": m.Buffer != nil,
			"budgets": len(m.Budgets) > 0, "bound": m.Bound != nil, "commands_first": m.CommandsFirst,
		} {
			if has {
				settings = append(settings, "--set "+layout.Name(m.Group)+"."+field+"=null")
			}
		}
		slices.Sort(settings)
		warnings = append(warnings, fmt.Sprintf("the lab's mailbox held up to %s for %s, which took the pressure off the bus; %s removes it",
			counted(v.Total.Subscribers[m.Name].QueueMax, "events"), layout.Name(m.Name), strings.Join(settings, " ")))
	}
	return warnings
}

func (v *view) thinPercentiles() string {
	var phases []string
	var where string
	fewest := int64(steadySamples)
	for _, s := range append(slices.Clone(v.phases), v.whole) {
		thin := false
		note := func(who string, age *Dist) {
			if age == nil || age.Count <= 0 || age.Count >= steadySamples {
				return
			}
			if thin = true; age.Count < fewest {
				fewest, where = age.Count, s.where(who)
			}
		}
		for _, m := range v.members {
			stats := s.Subscribers[m.Name]
			note(m.Name, &stats.AgeEnd)
			if stats.Settled != nil {
				note(m.Name, &stats.Settled.AgeEnd)
			}
			for _, parts := range []map[string]Part{stats.Classes, stats.Tenants} {
				for _, part := range slices.Sorted(maps.Keys(parts)) {
					note(m.Name+"/"+part, parts[part].AgeEnd)
				}
			}
		}
		if thin && (!s.whole || len(phases) == 0) {
			phases = append(phases, s.label())
		}
	}
	if len(phases) == 0 {
		return ""
	}
	return fmt.Sprintf("an age p99 rests on fewer than %s samples in %s; the fewest is %s, for %s",
		layout.Count(steadySamples), layout.Some(phases, few, ", "), layout.Count(fewest), where)
}
